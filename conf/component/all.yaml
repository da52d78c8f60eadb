name: all
parts: [vision, lm_image, lm_text]
