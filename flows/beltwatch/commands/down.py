"""`beltwatch down`."""

from beltwatch.config.workspace import Workspace
from beltwatch.processes.services import Services


def down() -> None:
    services = Services(Workspace.find())
    services.stop()
    print(f"Stopped {', '.join(services.running)}." if services.running else "Nothing was running.")
