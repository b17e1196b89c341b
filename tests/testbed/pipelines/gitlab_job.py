"""gitlab_job.py FILE JOB: runs a job's scripts as GitLab's shell runner does, in the current folder."""

import os
import subprocess
import sys

import yaml


def run(lines: list[str], variables: dict[str, str]) -> int:
    # The testbed has what the job would install.
    script = "\n".join(["apt-get() { :; }", *lines])
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(command, env=variables | os.environ, check=False).returncode


with open(sys.argv[1], encoding="utf-8") as file:
    pipeline = yaml.safe_load(file)
job = pipeline[sys.argv[2]]
job = pipeline[job["extends"]] | job
code = run(job["before_script"] + job["script"], pipeline["variables"])
sys.exit(run(job.get("after_script", []), pipeline["variables"]) or code)
