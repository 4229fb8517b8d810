def run(task):
    prepare = task.start()
    print(task)
    return prepare
