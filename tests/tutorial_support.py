"""Follow a tutorial as its reader would: save its files, type its commands, and compare what they print."""

import re
import shlex
import time
from contextlib import ExitStack
from pathlib import Path

from support import BIN, Process, free_port, run, wait_for

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
# The reader leaves each of these running in a terminal of its own.
SERVICES = {"serve", "simulate", "run"}
PRINTED_BROKER_PORT = "1883"
PRINTED_WEB_PORT = "8080"
TIMEOUT_S = 120
RETRY_PERIOD_S = 4
STEP = re.compile(r"```(?P<language>\w+)\n(?P<block>.*?)```|!\[[^\]]*\]\((?P<picture>[^)]+)\)", re.S)


def missing_lines(shown, printed):
    """Return the lines of `shown` that `printed` lacks. Numbers and spacing may differ, and `...` is any text."""

    def without_numbers(line):
        return " ".join(re.sub(r"[-+]?\d[\d,.:]*", "0", line).split())

    text = "\n".join(without_numbers(line) for line in printed.splitlines())
    patterns = {line: ".*".join(re.escape(without_numbers(part)) for part in line.split("...")) for line in shown}
    return [line for line, pattern in patterns.items() if not re.search(pattern, text)]


class Reader(ExitStack):
    """Someone at a terminal in `folder`, which must be the working directory. Free ports replace the printed ones."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.broker_port = free_port()
        self.web_port = free_port()
        self.services = []
        self._python_names = {}

    def follow(self, tutorial, on_picture=lambda name: None):
        """Take each step, and call `on_picture` with each picture's name when the page comes to it."""
        page = (TUTORIALS / f"{tutorial}.md").read_text()
        page = page.replace(PRINTED_BROKER_PORT, str(self.broker_port)).replace(PRINTED_WEB_PORT, str(self.web_port))
        for step in STEP.finditer(page):
            if step["picture"]:
                on_picture(step["picture"])
            elif step["language"] == "toml":
                name = step["block"].splitlines()[0].removeprefix("# ")
                (self.folder / name).write_text(step["block"])
            elif step["language"] == "python":
                exec(compile(step["block"], tutorial, "exec"), self._python_names)
            elif step["language"] == "console":
                for exchange in re.split(r"(?m)^\$ ", step["block"].replace("\\\n", ""))[1:]:
                    command, *shown = exchange.splitlines()
                    self._type(shlex.split(command), shown)

    def _type(self, words, shown):
        print("$", shlex.join(words))
        if words[1] in SERVICES:
            self._start_service(words, shown)
        else:
            self._run_until_it_prints(words, shown)

    def _start_service(self, words, shown):
        assert shown, f"the page must show how {words[1]} says that it has started"
        log = self.folder / f"terminal-{len(self.services) + 1}.log"
        service = self.enter_context(Process(log, BIN / words[0], *words[1:]))
        self.services.append(service)

        def has_started():
            assert service.process.poll() is None, service.output()
            return not missing_lines(shown, service.output())

        wait_for(has_started, TIMEOUT_S, what=f"{shown} in {log}")
        print(service.output())

    def _run_until_it_prints(self, words, shown):
        """Where the page says to wait for a service, the reader tries again."""
        deadline = time.monotonic() + (TIMEOUT_S if self.services else 0)
        while True:
            done = run(*words, input="")
            printed = done.stdout + done.stderr
            print(printed)
            missing = missing_lines(shown, printed)
            if done.returncode == 0 and not missing:
                return
            assert time.monotonic() < deadline, f"{shlex.join(words)} lacks {missing}, and printed:\n{printed}"
            time.sleep(RETRY_PERIOD_S)
