"""grod beside SetFit and AutoIntent, each in a process and an environment of its own."""
