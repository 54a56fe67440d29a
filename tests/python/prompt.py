"""Typing at a real prompt of pdb's."""

import re
import subprocess
import sys


def type_at_prompt(folder, arguments, *commands, **options):
    """Runs Python with the commands as its input. Returns its status, and all that it wrote, cut
    at each prompt."""
    options = options or {"input": "".join(f"{command}\n" for command in commands)}
    done = subprocess.run(
        [sys.executable, "-u", *arguments.split()],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        **options,
    )
    assert "fault of its own" not in done.stdout, done.stdout
    return done.returncode, done.stdout.split("(Pdb) ")


def stops_in(answers):
    """The file's name, the line and the function of each place at which pdb has stopped."""
    places = re.findall(r"^> (?:.*/)?(.*?)\((\d+)\)([\w<>]+)\(\)", "\n".join(answers), re.MULTILINE)
    return [(file, int(line), function) for file, line, function in places]
