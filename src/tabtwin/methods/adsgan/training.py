"""A Wasserstein GAN with a gradient penalty, whose generator is also paid for moving away from its input row."""

import itertools

import torch

from tabtwin.arrays import Floats, Rng
from tabtwin.methods.adsgan.embedding import INPUT_LOGIT, LEAK
from tabtwin.progress import Progress

# The critic's steps and penalty are those of Gulrajani and others (2017). The rest are usual values, not tuned.
HIDDEN = 128
NOISE = 32
BATCH = 256
CRITIC_STEPS = 5
PENALTY = 10.0
GENERATOR_RATE = 5e-4
CRITIC_RATE = 1e-3
TEMPERATURE = 1.0


def _layers(sizes: list[int], rng: Rng, device: str, last_scale: float) -> list[torch.Tensor]:
    arrays = [rng.standard_normal((a + 1, b)) / a**0.5 for a, b in itertools.pairwise(sizes)]
    arrays[-1] *= last_scale
    return [torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True) for array in arrays]


def _forward(layers: list[torch.Tensor], hidden: torch.Tensor) -> torch.Tensor:
    for layer in layers[:-1]:
        hidden = torch.nn.functional.leaky_relu(torch.addmm(layer[-1], hidden, layer[:-1]), LEAK)
    return torch.addmm(layers[-1][-1], hidden, layers[-1][:-1])


class _Gan:
    def __init__(self, rows: Floats, sizes: list[int], rng: Rng, device: str) -> None:
        self.rows = torch.tensor(rows, device=device)
        self.sizes = sizes
        self.device = device
        self.random = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        width = rows.shape[1]
        self.generator = _layers([width + NOISE, HIDDEN, HIDDEN, width], rng, device, 0.1)
        self.critic = _layers([width, HIDDEN, HIDDEN, 1], rng, device, 1.0)

    def real(self) -> torch.Tensor:
        return self.rows[torch.randint(len(self.rows), (BATCH,), generator=self.random, device=self.device)]

    def uniform(self, width: int) -> torch.Tensor:
        return torch.rand((BATCH, width), generator=self.random, device=self.device).clamp(1e-7, 1 - 1e-7)

    def perturb(self, rows: torch.Tensor) -> torch.Tensor:
        """Categories are one-hot going forwards, and a Gumbel softmax going backwards."""
        noise = torch.randn((BATCH, NOISE), generator=self.random, device=self.device)
        outputs = _forward(self.generator, torch.cat([rows, noise], 1))
        choices = sum(self.sizes)
        logits = outputs[:, :choices] + INPUT_LOGIT * rows[:, :choices] - (-self.uniform(choices).log()).log()
        parts = []
        for block in logits.split(self.sizes, 1):
            hard = (block == block.amax(1, keepdim=True)).float()
            soft = (block / TEMPERATURE).softmax(1) if block.requires_grad else hard
            parts.append(hard + soft - soft.detach())
        return torch.cat([*parts, rows[:, choices:] + outputs[:, choices:]], 1)

    def critic_loss(self) -> torch.Tensor:
        with torch.no_grad():
            real = self.real()
            fake = self.perturb(self.real())
        between = torch.lerp(real, fake, self.uniform(1)).requires_grad_()
        (slope,) = torch.autograd.grad(_forward(self.critic, between).sum(), between, create_graph=True)
        scores = _forward(self.critic, torch.cat([fake, real]))
        penalty: torch.Tensor = PENALTY * (slope.norm(dim=1) - 1).square().mean()
        return scores[:BATCH].mean() - scores[BATCH:].mean() + penalty

    def generator_loss(self, weights: torch.Tensor, lambda_: float) -> torch.Tensor:
        rows = self.real()
        fake = self.perturb(rows)
        distance = ((weights * (fake - rows)).square().sum(1) + 1e-4).sqrt()
        return -_forward(self.critic, fake).mean() - lambda_ * distance.mean()


def train(
    rows: Floats, *, sizes: list[int], weights: Floats, lambda_: float, steps: int, rng: Rng, progress: Progress
) -> tuple[list[Floats], str]:
    """The generator's layers, averaged over the later steps, and the device that trained them."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more threads would sum in another order, and change a seed's result
    try:
        gan = _Gan(rows, sizes, rng, device)
        scale = torch.tensor(weights, device=device)
        critic = torch.optim.Adam(gan.critic, CRITIC_RATE, betas=(0.5, 0.9))
        generator = torch.optim.Adam(gan.generator, GENERATOR_RATE, betas=(0.5, 0.9))
        averaged = [layer.detach().clone() for layer in gan.generator]
        for step in range(1, steps + 1):
            for _ in range(CRITIC_STEPS):
                _descend(critic, gan.critic, gan.critic_loss())
            _descend(generator, gan.generator, gan.generator_loss(scale, lambda_))
            for mean, layer in zip(averaged, gan.generator, strict=True):
                mean.lerp_(layer.detach(), min(10 / step, 1))
            if step % 50 == 0:
                progress(f"Training the GAN on the {device} (step {step} of {steps})")
        return [layer.cpu().numpy() for layer in averaged], "GPU" if device == "cuda" else "CPU"
    finally:
        torch.set_num_threads(threads)


def _descend(optimiser: torch.optim.Optimizer, layers: list[torch.Tensor], loss: torch.Tensor) -> None:
    for layer, gradient in zip(layers, torch.autograd.grad(loss, layers), strict=True):
        layer.grad = gradient
    optimiser.step()
