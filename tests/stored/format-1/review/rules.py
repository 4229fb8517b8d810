from patcher.rules import added, marker, rule
@rule("demo/core.py", "run")
def log(run):
    run.find("return $_").insert_before("repr(task)")
