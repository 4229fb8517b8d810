def start(task):
    task.open()
    return task
