from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "healthbench_web"

    def ready(self) -> None:
        from healthbench_web import pooling  # noqa: F401 - connects its receiver
        from healthbench_web.accounts import signals  # noqa: F401 - connects its receivers
