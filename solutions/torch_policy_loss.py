import torch


def torch_policy_loss(
    logits: torch.Tensor, actions: torch.Tensor, returns: torch.Tensor, values: torch.Tensor
) -> torch.Tensor:
    log_policy = logits.log_softmax(dim=1)
    log_probs = log_policy[torch.arange(len(actions)), actions]
    advantages = returns - values.detach()
    return -(log_probs * advantages).mean()
