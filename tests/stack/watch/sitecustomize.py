"""Every Python process of an engine imports this. It notes each load of a model, and refuses and
notes any attempt to reach another host."""

import os
import sys

LOCAL = (None, "", "localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1", os.uname().nodename)


def note(kind, detail):
    with open(os.environ["WATCH_LOG"], "a") as log:
        log.write(f"{kind} {os.getpid()} {detail}\n")


def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith("grod.json"):
        note("load", "file")
    elif event == "pickle.find_class" and arguments == ("grod.classifier", "Classifier"):
        note("load", "broadcast")
    elif event == "import" and arguments[0] == "torch":
        note("torch", "")
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        check(arguments[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        check(arguments[1][0])


def check(host):
    if host not in LOCAL:
        note("outside", host)
        raise OSError(f"The tests stay on this machine, and {host} is not it.")


sys.addaudithook(watch)
