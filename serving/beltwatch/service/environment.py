"""The service's settings. A Bento has no command line, so they come from the environment."""

from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict


class ServiceSettings(BaseSettings):
    """Each is the variable BELTWATCH_NAME."""

    model_config = SettingsConfigDict(env_prefix="BELTWATCH_", env_ignore_empty=True)

    model: Path = Path(__file__).parents[2] / "bundle"  # where a Bento keeps it
    provider: str = "cpu"
    belt: Path | None = None
    belt_width: float | None = None
    belt_length: float | None = None
    token: str | None = None
