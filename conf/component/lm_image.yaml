name: lm_image
parts: [lm_image]
