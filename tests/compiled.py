"""Reading XLA's compiled code."""

import re


def computations(compiled):
    """The text of each computation, by name. That of the whole program is `ENTRY`."""
    texts = re.split(r"\n(?=%|ENTRY)", compiled.as_text())[1:]
    return {text.split()[0]: text for text in texts}


def copies_in_inner_loops(compiled, slots):
    """A copy of a whole array at each step of a loop would make the cost quadratic, and change no result."""
    inner = [text for name, text in computations(compiled).items() if name != "ENTRY" and "scatter" not in text]
    return [line for text in inner for line in re.findall(rf".*\[{slots}\b\S* copy\(.*", text)]


def dispatched_loops(compiled):
    """The number of loops that are in no kernel, so that the runtime starts each operation of each pass."""
    texts = computations(compiled)

    def count(name):
        lines = [line for line in texts[name].splitlines() if 'xla_cpu_small_call="true"' not in line]
        called = re.findall(r"(?:body|to_apply)=(%[\w.-]+)", "\n".join(lines))
        return sum(" while(" in line for line in lines) + sum(map(count, called))

    return count("ENTRY")
