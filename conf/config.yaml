# Every key is described in docs/config.md.
defaults:
  - schema
  - _self_
  - model: smolvlm
  - aspect: node_color
  - layout: fixed
  - component: all
  - probe: linear

data:
  per_class: 100 # diagrams per class, for training and in each test layout
  layouts: 5 # test layouts
seed: 0
stages: [probe, vqa, intervene, report]

prompt:
  template: "{question}\nChoices: {choices}.\nAnswer with one of the choices."
  max_new_tokens: 32

results_dir: results

# null: chosen from the machine
device: null
dtype: null
memory_gb: null
batch_size: null

dry_run: false # print what each job needs, and stop
download_only: false # fetch the jobs' checkpoints, and stop

wandb:
  mode: offline # or online, or disabled
  project: diagram-probe

hydra:
  job:
    name: diagram-probe
  sweep:
    dir: ${results_dir}/logs/${now:%Y-%m-%d_%H-%M-%S}
  help:
    header: |
      diagram-probe: where in a vision-language model a diagram becomes readable.

        diagram-probe model=smolvlm aspect=node_color data.per_class=10
        diagram-probe -m 'aspect=glob(*)'
