"""An actor's loss in PyTorch. Its value is right, and one of its gradients is wrong."""

import torch


def torch_policy_loss(logits, actions, returns, values):
    log_probs = torch.distributions.Categorical(logits=logits).log_prob(actions)
    advantages = returns - values
    return -(log_probs * advantages).mean()
