import json
import tomllib
from pathlib import Path

import pytest
import yaml

from orchestrator.devnet import toolchain

ROOT = Path(__file__).parents[2]
DRAIN_SECONDS = 20


def test_the_two_railway_files_describe_the_same_safe_service():
    project = toolchain.npm_project(ROOT / ".railway", "railway", "Railway's SDK")
    program = (ROOT / ".railway/railway.ts").read_text()
    script = program.replace("export default", "const program =")
    script += "console.log(JSON.stringify(await program({})));"
    resources = json.loads(toolchain.run_node(script, project=project))["resources"]
    [worker] = [resource for resource in resources if resource["type"] == "service"]

    old = tomllib.loads((ROOT / "railway.toml").read_text())
    assert old == {"build": worker["build"], "deploy": worker["deploy"]}
    assert old["deploy"]["drainingSeconds"] > DRAIN_SECONDS
    assert old["deploy"]["healthcheckPath"] == "/healthz"
    assert "startCommand" not in old["deploy"]
    assert [mount["mountPath"] for mount in worker["volumeAttachments"].values()] == ["/data"]
    assert worker["variables"]["DATABASE_URL"]["type"] == "reference"


def test_the_stateful_set_fits_the_kubernetes_schema_and_names_shards_by_pod():
    import kubernetes_validate

    service, shards = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    for resource in (service, shards):
        kubernetes_validate.validate(resource, "1.34", strict=True)

    pod = shards["spec"]["template"]["spec"]
    [worker] = pod["containers"]
    env = {variable["name"]: variable for variable in worker["env"]}
    assert env["SHARD"]["valueFrom"] == {"fieldRef": {"fieldPath": "metadata.name"}}
    assert pod["terminationGracePeriodSeconds"] > DRAIN_SECONDS
    assert worker["livenessProbe"]["httpGet"]["path"] == "/healthz"
    [claim] = shards["spec"]["volumeClaimTemplates"]
    mounts = {mount["name"]: mount["mountPath"] for mount in worker["volumeMounts"]}
    assert Path(env["XMTP_DB_DIRECTORY"]["value"]).is_relative_to(mounts[claim["metadata"]["name"]])

    worker["livenesProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(shards, "1.34", strict=True)
