# SKELETON: generated C files that hold the fatbins.
kernel_images = []
