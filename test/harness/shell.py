import os
import subprocess


def shell(command, folder, expect=0):
    """Runs it in bash, apart from any make that runs the tests. Returns all that it printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    result = subprocess.run(["bash", "-ec", command], cwd=folder, env=env, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == expect, result.stdout
    return result.stdout
