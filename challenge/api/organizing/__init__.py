"""The organizer's operations. Each calls the use case that its page calls."""

from challenge.api.organizing import (
    corrections,
    course,
    jobs,
    loading,
    members,
    program_failures,
    publication,
    settings,
)

MODULES = (loading, settings, members, course, corrections, program_failures, publication, jobs)
ROUTERS = [module.router for module in MODULES]
