"""The web app of `grader review`, in which a person grades manual items and gives partial credit."""
