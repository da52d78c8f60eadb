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
  manifest: null # your own images in place of drawn ones, with the question to ask of them
  question: null
  test_share: 0.3 # of your images, if the manifest has no split
seed: 0
stages: [probe, vqa, intervene, report] # also: audit, twins, knockout, dose, export, export_data
baselines: [] # shuffled, pixels, random_weights, no_absent, blank
paper_measures: true # false: skip the paper's probe and its patching, which halves the training pass

diagram:
  targets: [A, B]
  nodes: 5
  edges: null # null: the aspect's own number
  independent: false # true: colours, shapes and styles may repeat, as in the paper
render:
  palette: null # null: the paper's eight colours
  line_scale: 1.0
  arrow_scale: 1.0

audit: # the job's sets are extended to these sizes, so that a floor is not noise
  min_train: 1000
  min_test: 4000
twins:
  pairs: 100
  layer_step: 1
  min_difference: null # logits between twins that count as told apart; null: by trace_dtype
knockout:
  images: 200
  window: 5 # blocks
trace_dtype: float32 # for twins and knockout, whose effects can be as small as bfloat16's rounding
dose:
  shares: [0.004, 0.016, 0.0625, 0.25] # of the patches

prompt:
  template: "{question}\nChoose from the choices: {choices}."
  max_new_tokens: 32
  plain_choices: false # true: offer the labels themselves, whatever aspect.choices says
  probe_choices: false # true: probe every token of the message, and not the question's alone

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
