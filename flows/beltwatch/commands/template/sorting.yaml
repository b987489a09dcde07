# The sections in which `beltwatch init --template sorting` differs from params.yaml.
candidates:
  light-yolo:
    detector: light-yolo  # brings the paper's mosaic and optimiser; docs/papers.md has every key
    scheme: 14
    attention: eca
    epochs: 30            # the paper has 300
    view:
      width: 320          # the paper has 640; a lump should be 6 pixels or more
      height: 256

output:
  measure: true           # add each lump's centre and size to what the model answers

