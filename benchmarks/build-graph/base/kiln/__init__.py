"""A small incremental build tool."""

from .actions import Job
from .manifest import ManifestError
from .project import Project
from .runner import Report

__all__ = ["Job", "ManifestError", "Project", "Report"]
