"""What to type instead, where the parser has refused a command line and said only why."""

from collections.abc import Callable, Mapping, Sequence
from enum import EnumType
from typing import Any, get_args, get_type_hints

from simstudy.errors import shell_command, suggestion

# What people type for one of an option's choices, and what it is called here.
_OTHER_NAMES = {
    "tex": "latex",
    "md": "markdown",
    "typ": "typst",
    "txt": "text",
    "word": "docx",
    "doc": "docx",
    "excel": "csv",
    "xlsx": "csv",
    "se": "mcse",
    "ci": "interval",
    "diff": "difference",
    "lad": "lad_lasso",
    ",": "comma",
    ".": "point",
}


def advice(words: Sequence[str], commands: Mapping[str, Any], functions: Sequence[Callable]) -> str:
    """A sentence or two on the first mistake in these words, or nothing.

    Args:
        words: What was typed after `simstudy`.
        commands: Typer's commands, by name.
        functions: The functions that they call, whose annotations say what each option takes.
    """
    if not words:
        return ""
    name, *rest = words
    for function in functions:
        if function.__name__ == name:
            return _on_command(rest, commands[name].params, get_type_hints(function))
    if name.lower().endswith((".yaml", ".yml")):
        return f"Name a command first, as in: {shell_command(['simstudy', 'run', name])}"
    return f"Begin with one of the commands: {', '.join(commands)}."


def _on_command(words: list[str], parameters: Sequence[Any], types: Mapping[str, Any]) -> str:
    arguments = [each for each in parameters if each.param_type_name == "argument"]
    options: dict[str, Any] = {}
    for option in parameters:
        if option not in arguments:
            options |= dict.fromkeys([*option.opts, *option.secondary_opts], option)
    on_extra_word = _on_extra_argument(arguments, options)
    arguments_left = len(arguments)
    while words:
        word = words.pop(0)
        if not word.startswith("-"):
            if not arguments_left:
                return on_extra_word
            arguments_left -= 1
            continue
        name, equals, value = _name_and_value(word, options)
        if name not in options:
            return _on_unknown_option(name, list(options))
        option = options[name]
        on_extra_word = _on_extra_value(name, option)
        if option.is_flag:
            if equals:
                return on_extra_word
            continue
        if not equals and words:
            value = words.pop(0)
        on_value = _on_value(name, value, types[option.name])
        if on_value:
            return on_value
    return ""


def _name_and_value(word: str, options: Mapping[str, Any]) -> tuple[str, str, str]:
    """The parts of `--jobs=2`. A short option needs no equals sign, as in `-j2`."""
    if word[:2] in options and word[2:]:
        return word[:2], "=", word[2:]
    return word.partition("=")


def _on_unknown_option(name: str, known: list[str]) -> str:
    long_names = [each for each in known if each.startswith("--")]
    # Synonyms are listed without dashes, and a slip is best corrected with them.
    hint = suggestion(name, [*(each.removeprefix("--") for each in long_names), *long_names])
    return f"{hint} The options are: {', '.join(long_names)}.".lstrip()


def _on_extra_argument(arguments: Sequence[Any], options: Mapping[str, Any]) -> str:
    names = " and ".join(each.metavar or each.name.upper() for each in arguments)
    output = " To write a file, use --output FILE." if "--output" in options else ""
    return f"Only {names} may stand without an option. Put a name that has spaces in quotation marks.{output}"


def _on_extra_value(name: str, option: Any) -> str:
    if option.is_flag:
        other_way = f"write {option.secondary_opts[0]}" if option.secondary_opts else "leave it out"
        return f"{name} takes no value. Write {option.opts[0]} alone for yes, and {other_way} for no."
    if option.metavar == "A,B":
        return f"Give {name} its names with commas and no spaces between them, as in {name} a,b."
    repeat = f", and repeat {name} for each further one" if option.multiple else ""
    return f"{name} takes one value. Put one that has spaces in quotation marks{repeat}."


def _on_value(name: str, value: str, annotation: Any) -> str:
    """Nothing, if the value is one that the option takes."""
    wanted, *_ = get_args(annotation) or [annotation]  # Without its `| None`.
    if isinstance(wanted, EnumType):
        return _on_choice(name, value, list(wanted.__members__))
    if wanted in (int, float):
        try:
            wanted(value)
        except ValueError:
            form = "a whole number in digits alone" if wanted is int else "a number with a decimal point"
            return f"{name} takes {form}."
    return ""


def _on_choice(name: str, value: str, choices: list[str]) -> str:
    if value in choices:
        return ""
    meant = _OTHER_NAMES.get(value.lower(), value.lower())
    if meant in choices:
        return f"Write {name} {meant}."
    return suggestion(value, choices).lstrip() or f"{name} takes one of: {', '.join(choices)}."
