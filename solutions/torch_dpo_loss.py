import torch


def torch_dpo_loss(
    chosen: torch.Tensor,
    ref_chosen: torch.Tensor,
    chosen_mask: torch.Tensor,
    rejected: torch.Tensor,
    ref_rejected: torch.Tensor,
    rejected_mask: torch.Tensor,
    beta: float,
) -> torch.Tensor:
    chosen_gain = ((chosen - ref_chosen) * chosen_mask).sum(dim=1)
    rejected_gain = ((rejected - ref_rejected) * rejected_mask).sum(dim=1)
    margins = beta * (chosen_gain - rejected_gain)
    return -torch.nn.functional.logsigmoid(margins).mean()
