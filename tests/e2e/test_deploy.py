"""The files in deploy/, each with its own tool, and against a running daemon."""

import http.client
import json
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support import BACKEND, PATIENCE, PROGRAM, ROOT
from support.program import eventually, run
from support.steering import stream_with_ball

yaml = pytest.importorskip("yaml")
pytestmark = pytest.mark.skipif(BACKEND != "cpu", reason="none of it depends on the backend")

DEPLOY = ROOT / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((DEPLOY / "grafana/halfturn.json").read_text())


def output_of(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def tool():
    folder = subprocess.run([ROOT / "scripts/deploy-tools"], stdout=subprocess.PIPE, text=True)

    def find(name):
        found = shutil.which(name, path=folder.stdout.strip()) or shutil.which(name)
        return found or pytest.skip(f"{name} is not installed, and could not be fetched")

    return find


def queries():
    panels = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    panels = [q.replace("$__rate_interval", "1m").replace("$instance", ".+") for q in panels]
    return panels + [rule["expr"] for rule in RULES]


@pytest.fixture(scope="module")
def steering(module_lab):
    """A daemon whose monitor has compared half-turns, so that it has every metric."""
    daemon = module_lab.serve("--data-dir", module_lab.folder / "data")
    daemon.cli("monitor", "add", "all")
    daemon.feed(stream_with_ball(half_turns=4, appears=2.5))
    eventually(lambda: 'halfturn_monitor_mean{monitor="all"}' in daemon.metrics())
    return daemon


def test_every_query_names_metrics_and_labels_that_exist(steering):
    labels = {}
    for series in steering.metrics():
        labels.setdefault(series.split("{")[0], set()).update(re.findall(r'(\w+)="', series))
    uses = [(rule["expr"], rule["annotations"]["summary"]) for rule in RULES]
    uses += [(t["expr"], t["legendFormat"]) for p in DASHBOARD["panels"] for t in p["targets"]]
    uses += [(DASHBOARD["templating"]["list"][1]["query"], "")]
    for query, caption in uses:
        names = re.findall(r"halfturn_\w+", query)
        assert names or query.startswith("up{")
        assert set(names) <= labels.keys(), query
        wanted = re.findall(r"[{,](\w+)[=!]", query)
        wanted += re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", caption)
        assert set(wanted) <= {"job", "instance"}.union(*(labels[name] for name in names)), query


def test_promtool_accepts_the_configuration_and_the_metrics(tool, steering):
    output_of(tool("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    compose = DEPLOY / "compose/prometheus.yml"
    output_of(tool("promtool"), "check", "config", "--syntax-only", compose)
    output_of(tool("promtool"), "check", "metrics", input=steering.get("/metrics")[1])


def test_each_alert_fires_for_its_fault_and_no_other(tool, tmp_path):
    healthy = {
        'up{job="halfturn"}': "1x60",
        "halfturn_start_timestamp_seconds": "5x60",
        "halfturn_source_connected": "1x60",
        "halfturn_ready": "1x60",
        "halfturn_frames_received_total": "0+1000x60",
        'halfturn_frames_discarded_total{reason="duplicate"}': "0+1x60",
        "halfturn_frames_missing": "0+1x60",
        "halfturn_recording_failures_total": "2x60",
        'halfturn_slice_latency_seconds_bucket{le="0.5"}': "0+10x60",
        'halfturn_slice_latency_seconds_bucket{le="10"}': "0+10x60",
        'halfturn_slice_latency_seconds_bucket{le="+Inf"}': "0+10x60",
    }
    faults = {
        "Down": {'up{job="halfturn"}': "0x60"},
        "Restarting": {"halfturn_start_timestamp_seconds": "1x9 2x9 3x9 4x30"},
        "SourceDisconnected": {"halfturn_source_connected": "0x60"},
        "NotReady": {"halfturn_ready": "0x60"},
        "DiscardingFrames": {'halfturn_frames_discarded_total{reason="staging_full"}': "0+1x60"},
        "MissingFrames": {"halfturn_frames_missing": "0+20x60"},
        "RecordingFailed": {"halfturn_recording_failures_total": "0x50 1x10"},
        "RecordingIncomplete": {"halfturn_recording_dropped_frames_total": "0x50 9x10"},
        "EventLogFailing": {"halfturn_event_log_failing": "1x60"},
        "MonitorSkipping": {"halfturn_monitor_skipped_total": "0+1x60"},
        "SlowSlices": {'halfturn_slice_latency_seconds_bucket{le="0.5"}': "0+5x60"},
    }
    assert [f"Halfturn{name}" for name in faults] == [rule["alert"] for rule in RULES]
    between_scans = {"halfturn_ready": "0x60", "halfturn_frames_received_total": "7x60"}
    between_scans["halfturn_frames_missing"] = "3x60"
    cases = [([], {}), ([], between_scans), *(([name], fault) for name, fault in faults.items())]
    tests = [
        {
            "interval": "10s",
            "input_series": [{"series": s, "values": v} for s, v in {**healthy, **fault}.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "10m",
                    "exp_samples": [
                        {"labels": f'{{alertname="Halfturn{name}"}}', "value": 1} for name in names
                    ],
                }
            ],
        }
        for names, fault in cases
    ]
    rule_files = [str(DEPLOY / "prometheus/alerts.yml")]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": rule_files, "tests": tests}))
    output_of(tool("promtool"), "test", "rules", tmp_path / "test.yml")
    operations = (ROOT / "docs/operations.md").read_text()
    assert [rule["alert"] for rule in RULES if f"`{rule['alert']}`" not in operations] == []


def test_prometheus_scrapes_the_daemon_and_runs_every_query(tool, steering, tmp_path):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [steering.http_address]
    config["global"]["scrape_interval"] = "1s"
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(DEPLOY / "prometheus/alerts.yml", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(query):
        connection = http.client.HTTPConnection(address, timeout=PATIENCE)
        try:
            connection.request("GET", "/api/v1/query?" + urlencode({"query": query}))
            response = connection.getresponse()
        except ConnectionError:
            return None
        return json.load(response)["data"]["result"] if response.status == 200 else None

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [tool("prometheus"), *flags, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            (accepted,) = eventually(lambda: ask('halfturn_frames_accepted_total{job="halfturn"}'))
            assert float(accepted["value"][1]) == steering.detector.sent
            assert [query for query in queries() if ask(query) is None] == []
        finally:
            prometheus.kill()


def on_loopback(words, folder):
    """A container's flags, moved to free ports of this machine."""
    words = [re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", word) for word in words]
    return [re.sub(r"(^|=)/data$", rf"\g<1>{folder}/data", word) for word in words]


def test_the_compose_services_start_and_meet(tool, lab):
    files = ("-f", DEPLOY / "compose/compose.yaml", "-f", DEPLOY / "compose/gpu.yaml")
    config = json.loads(output_of(tool("docker-compose"), *files, "config", "--format", "json"))
    services = config["services"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [mount for mount in service.get("volumes", []) if mount["type"] == "bind"]
        assert all(Path(mount["source"]).is_file() for mount in mounts)

    daemon = lab.daemon(*on_loopback(services["halfturn"]["command"], lab.folder)[1:])
    endpoint = daemon.status().sources[0].endpoint
    lab.spawn(
        *(w.replace("tcp://halfturn:9000", endpoint) for w in services["simulator"]["command"])
    )
    daemon.wait_for(lambda status: status.ready)
    daemon.cli(*services["halfturn"]["healthcheck"]["test"][2:])


def render(tool, values):
    chart = DEPLOY / "helm/halfturn"
    output_of(tool("helm"), "lint", "--strict", chart, "--set", values)
    documents = yaml.safe_load_all(
        output_of(tool("helm"), "template", "bl", chart, "--set", values)
    )
    return {document["kind"]: document for document in documents}


def test_the_helm_chart_starts_a_daemon_that_answers_its_probes(tool, lab, scan):
    detector = lab.detector()
    values = f"sources={{{detector.endpoints[0]}}},insecure=true,gpus=0,flags.binning=1"
    (container,) = render(tool, values)["Deployment"]["spec"]["template"]["spec"]["containers"]
    daemon = lab.daemon(*on_loopback(container["args"], lab.folder)[1:])
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert daemon.get(container[probe]["httpGet"]["path"])[0] == 200
    daemon.detector = detector
    daemon.feed(scan)
    assert daemon.slice().values.shape == (64, 64)


def test_the_helm_chart_asks_for_gpus_and_mounts_its_secrets(tool):
    values = "sources={tcp://127.0.0.1:9},gpus=2,tokensSecret=a,tlsSecret=b"
    objects = render(tool, values + ",serviceMonitor.enabled=true,serviceMonitor.tokenSecret=c")
    assert objects.keys() == {"Deployment", "Service", "PersistentVolumeClaim", "ServiceMonitor"}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 2}
    assert {"--devices=0,1", "--backend=cuda"} < set(container["args"])
    assert "--insecure" not in container["args"]
    mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    assert sorted(mounts.values()) == sorted(volume["name"] for volume in pod["volumes"])
    known = run("serve", "--help").stdout.split()
    for flag, _, value in (word.partition("=") for word in container["args"][1:]):
        assert flag in known
        assert not value.startswith("/secrets") or str(Path(value).parent) in mounts


def test_the_helm_chart_is_not_open_by_default(tool):
    words = ["template", DEPLOY / "helm/halfturn", "--set", "sources={tcp://127.0.0.1:9}"]
    done = subprocess.run([tool("helm"), *words], capture_output=True, text=True)
    assert done.returncode != 0
    assert "set tokensSecret" in done.stderr


def test_systemd_accepts_the_unit_and_the_daemon_its_command(tool, lab):
    text = (DEPLOY / "systemd/halfturn.service").read_text()
    unit = lab.folder / "halfturn.service"
    unit.write_text(text.replace("ExecStart=halfturn", f"ExecStart={PROGRAM}"))
    done = subprocess.run([tool("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "halfturn" not in done.stderr  # An unknown key is only a warning.

    command = re.search(r"ExecStart=halfturn serve (.*)", text)[1]
    command = command.replace("/etc/halfturn", str(DEPLOY / "systemd"))
    command = command.replace("/var/lib/halfturn", str(lab.folder / "data"))
    assert lab.serve(*shlex.split(command)).get("/healthz")[0] == 200


def test_the_packages_have_the_program_s_version():
    version = run("--version").stdout.split()[1]
    chart = yaml.safe_load((DEPLOY / "helm/halfturn/Chart.yaml").read_text())
    recipe = yaml.safe_load((DEPLOY / "conda/recipe.yaml").read_text())
    assert chart["appVersion"] == recipe["context"]["version"] == version
