"""Lets `prefect deployment run train-cafod` work: Prefect itself wants `flow/deployment`."""

import sys
from typing import Any

from prefect.plugins import register_hook

from beltwatch.flows.names import FOR_USERS

PREFECT_PLUGIN_API_REQUIRES = ">=0.1,<1"


@register_hook
def setup_environment(*, ctx: Any) -> None:
    words = sys.argv
    if "run" in words and {"deployment", "deployments"} & set(words[: words.index("run")]):
        full_names = {deployment.name: deployment.full_name for deployment in FOR_USERS}
        words[:] = [full_names.get(word, word) for word in words]
