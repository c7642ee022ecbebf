from tests.support.desk import desk, study

__all__ = ["desk", "study"]
