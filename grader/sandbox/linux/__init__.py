"""The Linux back end: a warm zygote forks a child for each solution, confined by Landlock and seccomp."""
