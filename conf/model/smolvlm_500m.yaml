name: smolvlm_500m
checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct
resources:
  mem_gb: 16
  timeout_min: 60
