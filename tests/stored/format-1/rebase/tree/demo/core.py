def start(task):
<<<<<<< demo 2.0
    task.open(shared=False)
||||||| demo 1.0
    task.open()
=======
    task.open(shared=True)
>>>>>>> share
    return task
