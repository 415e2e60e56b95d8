"""Verdicts and diagnoses do not depend on the seed. GRADER_SEEDS=200 runs each correct solution with 200 seeds."""

import os

import numpy as np
import pytest
import scipy

from grader.grading.problem_grader import GradingSession
from grader.judge.cases import TestCase
from grader.models.source import Source
from grader.problems.bank import ProblemBank
from tests.bank.correct_solutions import build_solution_source, parametrize_over_solutions, read_correct_solutions
from tests.support import get_diagnosis_ids, read_reference

SEED_COUNT = int(os.environ.get("GRADER_SEEDS", 1))
RANDOMIZED_PROBLEMS = ["epsilon_greedy", "replay_buffer", "q_learning_agent", "train_reinforce"]


@pytest.mark.parametrize("problem", RANDOMIZED_PROBLEMS)
def test_reference_passes_with_other_seeds(grader, problem):
    assert find_failures_across_seeds(grader, problem, read_reference(problem)) == []


@parametrize_over_solutions(RANDOMIZED_PROBLEMS)
def test_alternative_solution_passes_with_other_seeds(grader, problem, solution_name):
    assert find_failures_across_seeds(grader, problem, build_solution_source(grader, problem, solution_name)) == []


def find_failures_across_seeds(grader, problem, source):
    problem_grader, failures = grader.get_problem_grader(problem), []
    with GradingSession(problem_grader, grader.get_sandbox(), problem_grader.build_program(Source(source))) as session:
        for seed_offset in range(1, SEED_COUNT + 1):
            cases = [
                {**case, "seed": (case["seed"] + seed_offset) % 2**32}
                for case in problem_grader.answer_key["shown"] + problem_grader.answer_key["hidden"]
            ]
            evaluations = session.run_cases([TestCase(problem_grader.answer_key, case) for case in cases])
            failures += [
                (seed_offset, evaluation.case.data["name"]) for evaluation in evaluations if not evaluation.is_correct
            ]
    return failures


@pytest.mark.parametrize("name", ["a corridor with three forks", "a slippery corridor"])
def test_reinforce_failure_probability_in_corridor_is_negligible(name):
    """Only a success changes the logits, so the number of successes is a Markov chain."""
    (args,) = (case.args for case in ProblemBank().load_problem("train_reinforce").spec.cases if case.name == name)
    episodes, table = args["episodes"], args["table"]
    # The only transition that advances from each state: its action, its probability and its reward.
    path = [
        (action, probability, reward)
        for row in table
        for action, outcomes in enumerate(row)
        for probability, _, reward, terminated in outcomes
        if reward or not terminated
    ]
    actions, probabilities, rewards = zip(*path, strict=True)
    assert len(path) == len(table) and not any(rewards[:-1])
    returns = rewards[-1] * args["gamma"] ** np.arange(len(path))[::-1]
    assert np.prod(probabilities) * returns[0] == pytest.approx(args["best"])

    onehots = np.eye(len(table[0]))[list(actions)]
    theta, optimal_path_probabilities = np.zeros_like(onehots), np.zeros(episodes + 1)
    for successes in range(episodes + 1):
        policy = scipy.special.softmax(theta, axis=1)
        optimal_path_probabilities[successes] = policy[onehots == 1].prod()  # Also its fraction of the optimal value.
        theta += args["lr"] * returns[:, None] * (onehots - policy)
    success_count_distribution = np.eye(episodes + 1)[0]
    for _ in range(episodes):
        success_probabilities = success_count_distribution * optimal_path_probabilities * np.prod(probabilities)
        success_count_distribution = (
            success_count_distribution - success_probabilities + np.roll(success_probabilities, 1)
        )
    assert 0 < success_count_distribution[optimal_path_probabilities < 0.95].sum() < 1e-7


# Each bug is injected into a solution that uses random numbers differently from the reference.
INJECTED_BUGS = [
    ("epsilon_greedy", "with_numpy_globals", "np.random.choice(np.flat", "min(np.flat", "ties_not_random"),
    ("epsilon_greedy", "with_numpy_globals", "np.random.rand()", "np.random.randn()", "normal_draw"),
    ("epsilon_greedy", "with_a_shuffle", ">= epsilon", "< epsilon", "epsilon_reversed"),
    ("replay_buffer", "with_a_deque", "copy.deepcopy(row)", "row", "stores_references"),
    ("replay_buffer", "with_a_deque", "maxlen=capacity", "", "never_forgets"),
    ("replay_buffer", "with_a_deque", "random.choices", "random.sample", "without_replacement"),
    ("q_learning_agent", "with_a_mask", "self.q[s2].max()", "self.q[s2, self.act(s2)]", "sarsa"),
    ("q_learning_agent", "with_a_mask", "(1 - terminated)", "(1 - (terminated | truncated))", "truncation_as_terminal"),
    ("q_learning_agent", "with_a_mask", "< self.epsilon:", "> self.epsilon:", "epsilon_reversed"),
    ("train_reinforce", "with_an_eligibility_trace", "theta += lr * reward", "theta -= lr * reward", "descends"),
    ("train_reinforce", "with_an_eligibility_trace", "trace *= gamma", "trace *= 0", "rewards_for_returns"),
    ("train_reinforce", "with_a_fresh_softmax_at_each_step", ", p=softmax(theta[state])", "", "ignores_own_policy"),
]


def grade_with_bug(grader, problem, solution_name, old, new):
    assert read_correct_solutions(problem).count(old) == 1
    return grader.grade_source(
        build_solution_source(grader, problem, solution_name).replace(old, new), problem, fix=False
    )


@pytest.mark.parametrize(("problem", "solution_name", "old", "new", "mistake_id"), INJECTED_BUGS)
def test_mistake_is_diagnosed_regardless_of_random_source(grader, problem, solution_name, old, new, mistake_id):
    assert get_diagnosis_ids(grade_with_bug(grader, problem, solution_name, old, new)) == [mistake_id]


def test_rejected_policy_result_includes_learning_curve_plot(grader):
    result = grade_with_bug(grader, "train_reinforce", "with_an_eligibility_trace", "trace *= gamma", "trace *= 0")
    (case,) = (case for case in result["cases"] if case["name"] == "a corridor with three forks")
    assert "Your policy is worth" in case["message"] and "plot is of `env.learning_curve()`" in case["message"]
    plot = case["plot"]
    assert plot["length"] == 30 and not any(plot["wrong"])
    assert np.mean(plot["got"][-10:]) < 0.5 < 0.9 < np.mean(plot["expected"][-10:])
