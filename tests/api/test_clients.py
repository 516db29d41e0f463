import importlib
import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from service import eventually

TOOLS = Path(sys.executable).parent
MANUAL = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")


def test_a_generated_client_runs_a_query_and_a_job(service, kotka_homes, tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("post_hooks: []")
    command = [TOOLS / "openapi-python-client", "generate", "--url", f"{service.url}/openapi.json", "--meta", "none"]
    subprocess.run([*command, "--config", "config.yaml", "--fail-on-warning"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)

    def generated(name):
        return importlib.import_module(f"quietside_client.{name}")

    client, homes = generated("client").Client(service.url), kotka_homes[:3]
    home = generated("api.exposure.get_exposure").sync(client=client, lat=homes.lat[0], lon=homes.lon[0]).properties
    file = generated("types").File(io.BytesIO(homes.to_csv(index=False).encode()), "homes.csv")
    job = generated("api.jobs.create_job").sync(client=client, body=generated("models").Upload(file=file))
    eventually(lambda: generated("api.jobs.get_job").sync(job.id, client=client).finished)
    results = pd.read_csv(io.BytesIO(generated("api.jobs.get_results").sync_detailed(job.id, client=client).content))
    assert len(results) == 3 and results.lden_most[0] == home.lden_most
    assert generated("api.jobs.delete_job").sync(job.id, client=client).status == "dismissed"


def test_no_generated_request_breaks_the_server_or_its_schema(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing", "--no-color"]
    command = [TOOLS / "schemathesis", "run", f"{service.url}/openapi.json", *options, "--suppress-health-check", "all"]
    run = subprocess.run([*command, "--request-timeout", "200"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_the_manuals_python_example(service, kotka_homes, tmp_path):
    kotka_homes[:2].to_csv(tmp_path / "homes.csv", index=False)
    code = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1].replace("http://127.0.0.1:8000", service.url)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert pd.read_parquet(tmp_path / "results.parquet").status.tolist() == ["ok", "ok"]
