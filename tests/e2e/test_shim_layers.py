"""The shape of the library that is preloaded into servers, read from its object files."""
import graphlib
import subprocess

from harness import BUILD, ROOT

LAYERS = ["base", "stacks", "threads", "memory", "io", "process", "."]


def symbols(source, *options):
    built = BUILD / "shim/CMakeFiles/shim.dir/session" / f"{source}.o"
    listing = subprocess.check_output(["nm", "--extern-only", *options, built], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def uses():
    """For each file of shim/session, those whose functions or variables it uses."""
    folder = ROOT / "shim/session"
    sources = [path.relative_to(folder) for path in folder.rglob("*.[cS]")]
    homes = {name: source for source in sources for name in symbols(source, "--defined-only")}
    return {source: {homes[name] for name in symbols(source, "--undefined-only") if name in homes}
            for source in sources}


def test_each_layer_uses_only_those_below_and_no_files_form_a_circle():
    graph = uses()
    assert any(graph.values())
    upwards = [(user, used) for user in graph for used in graph[user]
               if LAYERS.index(str(used.parent)) > LAYERS.index(str(user.parent))]
    assert upwards == []
    graphlib.TopologicalSorter(graph).prepare()
