"""Windows' counterpart of a process group, with a watchdog built in."""

from collections.abc import Callable


def confine(pid: int) -> Callable[[], object]:
    """Put a process, and all that it starts from now on, into a job object. Gives the function that ends it.

    A job also holds a process whose parent has gone, as the port that `dotnet run` has started. Windows ends
    the job when our own process ends, in whatever way.
    """
    import win32api
    import win32con
    import win32job

    job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, kind, limits)
    try:
        process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, pid)
        win32job.AssignProcessToJobObject(job, process)
    except win32api.error:
        pass  # It has exited already, and the conversation will say how.
    return lambda: job.Close()
