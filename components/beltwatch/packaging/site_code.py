"""The packages that a Bento carries."""

SITE_PACKAGES = (
    "common",
    "vision",
    "inference",
    "monitoring",
    "commission",
    "service",
    "site",
    "cli",
)
