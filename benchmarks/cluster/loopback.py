"""The environment in which Ray, Spark and the rest stay on this machine and report to nobody."""

import os
import sys
from pathlib import Path

SETTINGS = {
    # Ray otherwise finds its address by the route to a public DNS server, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ADDRESS": "local",
    "RAY_OVERRIDE_RESOURCES": '{"CPU": 3}',  # two workers, and one to read and write
    "RAY_USAGE_STATS_ENABLED": "0",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "localhost",
    "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
    "PYSPARK_PYTHON": sys.executable,
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "LANGSMITH_TRACING_V2": "false",  # It outranks LANGSMITH_TRACING and the older names.
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
}


def environment(home: Path) -> dict[str, str]:
    """Even with its statistics off, Ray asks the cloud metadata services where it is running.

    It does not if it finds a cluster's configuration at home, so it is given an empty one.
    """
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {**os.environ, **SETTINGS, "HOME": str(home.resolve())}
