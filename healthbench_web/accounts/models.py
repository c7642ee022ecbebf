from typing import ClassVar, Self

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    # The site's owner makes projects and is an admin of all of them.
    is_owner = models.BooleanField(default=False)
    # False once a project's admin has been given a link to it, and so may hold a way in.
    is_verified = models.BooleanField(default=False)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"


class SignInLink(models.Model):
    """A single-use link. Only a hash of its token is stored."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="links")
    digest = models.CharField(max_length=64, unique=True)
    destination = models.TextField()
    expires = models.DateTimeField()


class Hold(models.Model):
    """Keeps someone out of a project that they were added to, until they confirm their account. See `holds.py`."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="holds")
    # It outlasts its project, since the account is no safer for that.
    project = models.ForeignKey("reviews.Project", models.SET_NULL, null=True, related_name="holds")
    created = models.DateTimeField(auto_now_add=True)
