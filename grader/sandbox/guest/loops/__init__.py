"""Reports the location of a long-running loop, and stops one that is proved endless. The entry point is `monitor`."""
