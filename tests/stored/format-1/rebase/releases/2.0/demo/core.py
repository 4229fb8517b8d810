def start(task):
    task.open(shared=False)
    return task
