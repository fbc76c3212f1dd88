import json
import re
import subprocess

from harness.admin import deaf_output, get, log_input, wait_for_output
from harness.holdfast import ROOT
from harness.ports import free_port

RULES = ROOT / "examples" / "alerts.yml"


def promtool(*arguments, text=None):
    result = subprocess.run(["promtool", *arguments], input=text, text=True, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_metrics_and_the_rules_that_use_them(holdfast):
    address = f"127.0.0.1:{free_port()}"
    holdfast.configure(inputs=[log_input(holdfast, ["one"])], outputs=[deaf_output()],
                       monitoring={"host": address})
    holdfast.start()
    wait_for_output(holdfast, state="retrying")
    page = get(address, "/metrics")[1]

    promtool("check", "metrics", text=page)
    promtool("check", "rules", RULES)
    used = set(re.findall(r"holdfast_\w+", RULES.read_text()))
    assert used and used <= set(re.findall(r"^# TYPE (\w+)", page, re.M))


# For each alert: series, a sample a minute, that must raise it within two hours, and a change to
# them that must not.
WAITING, DELIVERED, CONFIGURED = (f"holdfast_output_{name}" for name in (
    "waiting_events", "delivered_events_total", "configured"))
SCENARIOS = {
    "HoldfastDown": ({"up": "0x120"}, {"up": "0x5 1x115"}),
    "HoldfastDeliveryStalled": ({WAITING: "5x120", DELIVERED: "9x120", CONFIGURED: "1x120"},
                                {DELIVERED: "9+1x120"}),
    "HoldfastSpoolFilling": ({"holdfast_spool_used_bytes": "80x120",
                              "holdfast_spool_max_bytes": "100x120"},
                             {"holdfast_spool_used_bytes": "70x120"}),
    "HoldfastIntakePaused": ({"holdfast_spool_full": "1x120"}, {"holdfast_spool_full": "0x120"}),
    "HoldfastRetentionOutgrowsQuota": (
        {"holdfast_spool_full_timestamp_seconds": f"{13 * 86400}x120"},
        {"holdfast_spool_full_timestamp_seconds": f"{15 * 86400}x120"}),
    "HoldfastGap": ({"holdfast_spool_gaps_total": "0x100 1x20"},
                    {"holdfast_spool_gaps_total": "0x10 1x110"}),
    "HoldfastDeadLetters": ({"holdfast_output_dead_letters": "1x120"},
                            {"holdfast_output_dead_letters": "1x100 0x20"}),
    "HoldfastOutputRemoved": ({WAITING: "5x120", DELIVERED: "9x120", CONFIGURED: "0x120"},
                              {WAITING: "0x120"}),
    "HoldfastDeviceSilent": ({"holdfast_device_silent": "1x120"},
                             {"holdfast_device_silent": "1x100 0x20"}),
    "HoldfastDeviceGap": ({"holdfast_device_gaps": "0x100 1x20"},
                          {"holdfast_device_gaps": "0x10 1x110"}),
}


def expect_alerts(series, *alerts):
    return {"interval": "1m",
            "input_series": [{"series": name + '{job="holdfast"}', "values": values}
                             for name, values in series.items()],
            "promql_expr_test": [{
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "2h",
                "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}
                                for alert in alerts]}]}


def test_each_alert_fires_for_its_own_fault_alone(tmp_path):
    assert set(SCENARIOS) == set(re.findall(r"alert: (\w+)", RULES.read_text()))
    cases = []
    for alert, (faulty, mended) in SCENARIOS.items():
        cases += [expect_alerts(faulty, alert), expect_alerts({**faulty, **mended})]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    promtool("test", "rules", tmp_path / "cases.yml")
