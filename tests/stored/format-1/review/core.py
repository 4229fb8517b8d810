def run(task):
    prepare = task.start()
    print(task)
    repr(task)
    return prepare
