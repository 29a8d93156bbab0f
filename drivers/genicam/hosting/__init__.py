"""Running a producer in a process of its own, so that its hangs and crashes end only that process."""
