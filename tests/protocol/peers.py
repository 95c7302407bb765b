"""A tiny port, written from docs/protocol.md, and ways for it to misbehave: `peers.py CLASS ARGUMENT...`."""

import itertools
import json
import os
import re
import signal
import struct
import sys
import time

FOREVER = 300  # seconds: longer than any test waits, and yet nothing is left for good


class Port:
    hooks = (("step", ["timesteps", "rewards", "actions"]),)
    dialect = (("budget", "exact"), ("autoreset", "after_hook"))

    def __init__(self, *arguments):
        self.arguments, self.ids = arguments, itertools.count()

    def encode(self, message):
        return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"

    def write(self, data):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def send(self, kind, **keys):
        self.write(self.encode({"rlc": 1, "body": {"type": kind, **keys}}))

    def receive(self):
        return json.loads(sys.stdin.readline() or sys.exit())["body"]

    def ask(self, kind, **keys):
        self.write(self.encode({"rlc": 1, "id": next(self.ids), "body": {"type": kind, **keys}}))
        answer = self.receive()
        if answer["type"] in ("raise", "halt"):
            raise InterruptedError("propagated" if answer["type"] == "raise" else "halted")
        return answer

    def env(self, kind, **keys):
        return self.ask(kind, role="training", env=0, instance=0, **keys)

    def tell(self, hook, **view):
        """Whether a callback asks to stop."""
        scripts = [self.ask("hook", probe=probe, hook=hook, view=view) for probe in self.probes]
        return any(script["stop"] for script in scripts)

    def serve(self):
        profile = {"name": "Tiny", "hooks": dict(self.hooks), "dialect": dict(self.dialect)}
        self.send("hello", name="tiny", variants=[{**profile, "limits": {"max_envs": 1}}])
        while True:
            self.play(self.receive()["scenario"])
            self.send("done")

    def play(self, scenario):
        self.probes = [node["name"] for node in scenario["callbacks"]]
        self.send("run_start")
        self.send("ready")
        try:
            self.train(scenario["runs"][0]["budget"])
        except InterruptedError as outcome:
            self.send("run_end", outcome=str(outcome))
        else:
            self.send("run_end", outcome="returned")

    def train(self, budget):
        ended = True
        for timesteps in range(1, budget + 1):
            if ended:
                self.env("env_reset")
            step = self.env("env_step", action=self.action())
            ended = step["terminated"] or step["truncated"]
            if self.tell("step", timesteps=timesteps, rewards=[step["reward"]], actions=[self.action_seen()]):
                return

    def action(self):
        return 1.0

    def action_seen(self):
        return 1.0


class Episodic(Port):
    """Two episode events, and a cancellation token that is read before each episode."""

    hooks = (("episode_start", []), ("episode_end", ["episode_length"]))
    dialect = (
        ("rollouts", "variable"),
        ("autoreset", "after_hook"),
        ("stop_channel", "flag"),
        ("stop_hook", "episode_end"),
    )

    def train(self, budget):
        cancelled = False
        while budget > 0 and (not cancelled or "deaf" in self.arguments):
            self.env("env_reset")
            self.tell("episode_start")
            for length in itertools.count(1):
                step = self.env("env_step", action=0)
                if step["terminated"] or step["truncated"]:
                    budget, cancelled = budget - length, self.tell("episode_end", episode_length=length)
                    break


class Mangling(Port):
    """Replaces a pattern in each line."""

    def encode(self, message):
        pattern, replacement = self.arguments
        line = re.sub(pattern, replacement, super().encode(message).decode())
        return line.encode(errors="surrogateescape")


class Encoding(Port):
    def encode(self, message):
        return super().encode(message).decode().replace("tiny", "tïny").encode(self.arguments[0])


class Indenting(Port):
    def encode(self, message):
        return json.dumps(message, indent=2).encode() + b"\n"


class PascalCase(Port):
    def encode(self, message):
        return re.sub(rb'"(\w+)":', lambda key: key[0].title().replace(b"_", b""), super().encode(message))


class ReadingZeros(Port):
    """Its reader expects other keys, so it finds no runs."""

    def play(self, scenario):
        for _ in scenario.get("Runs", []):
            super().play(scenario)


class Float32(Port):
    def action(self):
        return 0.1

    def action_seen(self):
        return struct.unpack("f", struct.pack("f", 0.1))[0]


class Building(Port):
    """As `dotnet run` does, it takes a while and prints the compiler's warnings first."""

    def serve(self):
        self.write(b"/src/Port.cs(3,9): warning CS0168: The variable 'e' is never used [/src/Port.csproj]\n")
        time.sleep(float(self.arguments[0]))
        super().serve()


class Chatty(Port):
    def action(self):
        self.write(b'loss 0.5\n{"type": "metric", "body": {"type": "loss"}}\n\xff\x00\x1b[2J\n\n')
        sys.stderr.write("flood " * 20_000)
        return 1.0


class NeverFlushing(Port):
    def write(self, data):
        sys.stdout.buffer.write(data)
        if b'"hello"' in data and "but the hello" in self.arguments:
            sys.stdout.buffer.flush()


class NeverReading(Port):
    def serve(self):
        self.send("hello", name="tiny", variants=[{"name": "Tiny", "hooks": dict(self.hooks)}])
        time.sleep(FOREVER)


class Changing(Port):
    """It declares other hooks when it is started again."""

    def serve(self):
        if os.path.exists("started"):
            self.hooks = Episodic.hooks
        open("started", "w").close()
        super().serve()


class Doing(Port):
    """Calls one of its methods, in place of its second step."""

    def train(self, budget):
        super().train(1)
        print("last words", file=sys.stderr, flush=True)
        getattr(self, self.arguments[0])(*self.arguments[1:])

    def hang(self):
        time.sleep(FOREVER)

    def log_for_ever(self):
        for _ in range(FOREVER * 100):
            self.write(b"still here\n")
            time.sleep(0.01)

    def step_for_ever(self):
        while True:
            self.env("env_step", action=0)

    def notify_for_ever(self, size="1"):
        while True:
            self.send("weights", digest="x" * int(size))

    def exit(self, text=""):
        self.write(text.encode())
        os._exit(0)

    def die(self, name):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), getattr(signal, name))

    def close_output(self):
        os.close(1)
        self.hang()

    def close_input(self):
        os.close(0)
        self.write(self.encode({"rlc": 1, "id": 9, "body": {"type": "hook", "probe": "A", "hook": "step"}}))
        self.send("fault", cause="I have closed my input.")

    def write_much(self, text, times):
        for _ in range(int(times) // 100_000):
            self.write(text.encode() * 100_000)

    def nest(self, start):
        self.write(start.encode() + b"[" * 100_000 + b"\n")

    def say(self, body):
        self.send(**json.loads(body))

    def leave_grandchild(self, then):
        """Both ignore SIGTERM, and hold the pipes and a lock."""
        import fcntl

        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        fcntl.flock(os.open("lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
        getattr(self, then if os.fork() else "hang")()


class Replaying(Port):
    """Says the port's lines of a recorded conversation."""

    def serve(self):
        with open(self.arguments[0], "rb") as recording:
            for speaker, _, line in (entry.partition(b":") for entry in recording):
                if speaker == b"port":
                    self.write(line)
                else:
                    self.receive()
        self.receive()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:]).serve()
