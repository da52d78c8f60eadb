# Every rung from one pass of the model. The first is the job's own probe.
defaults:
  - linear@rungs.linear
  - mlp@rungs.mlp
  - pooled@rungs.pooled
  - attention@rungs.attention
  - structural@rungs.structural

name: ladder
