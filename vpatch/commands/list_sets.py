"""`vpatch list`."""

from vpatch import options
from vpatch.output import print_json
from vpatch.schema import serialize_set_list
from vpatch.set_selection import select_sets
from vpatch.terminal import echo, escape_line


def run_list(patches_directory: options.Patches = None, as_json: options.Json = False) -> None:
    """List the sets that apply selects by default.

    No code of the sets is executed.

    Example: vpatch list --patches ~/my-patches
    """
    patch_sets = select_sets(None, patches_directory).sets
    if as_json:
        print_json(serialize_set_list(patch_sets))
        return
    titles = [f"{patch_set.name} {patch_set.version}" for patch_set in patch_sets]
    title_width = max(map(len, titles))
    for title, patch_set in zip(titles, patch_sets, strict=True):
        echo(escape_line(f"{title:<{title_width}}  {patch_set.summary}"))
