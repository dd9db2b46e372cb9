# Finds nvcc and the vendor's headers. No vendor library is linked: all are opened at run time.
# Gives nvcc, nvcc_flags, cuda_version and cuda_headers, and adds to library_folders.

nvcc = find_program(get_option('nvcc'), '/usr/local/cuda/bin/nvcc', required: false)
if not nvcc.found()
  error('nvcc is missing. Load a CUDA module or install the toolkit (cuda-toolkit from NVIDIA, ' +
        'cuda-nvcc from conda-forge), or run scripts/setup.')
endif
cuda_version = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split(',')[0]
if cuda_version.version_compare('< 12')
  error('@0@ is CUDA @1@, and 12 or newer is needed.'.format(nvcc.full_path(), cuda_version))
endif

# conda's nvcc comes with a compiler that suits it, but takes that one only in an active environment.
toolkit = fs.parent(fs.parent(nvcc.full_path()))
own_compiler = toolkit / 'bin' / build_machine.cpu() + '-conda-linux-gnu-g++'
nvcc_flags = fs.is_file(own_compiler) ? ['-ccbin', own_compiler] : []

# nvcc knows its own layout, whether it came from a package, a module or conda.
folders = get_option('vendor_include')
foreach line : run_command(nvcc, nvcc_flags, '--dryrun', '-E', '-x', 'cu', '/dev/null', check: false).stderr().split('\n')
  if line.startswith('#$ INCLUDES=')
    foreach word : line.split('"')
      if word.startswith('-I')
        folders += run_command('realpath', '-m', word.substring(2), check: true).stdout().strip()
      endif
    endforeach
  endif
endforeach
folders += toolkit / 'include'
# NVIDIA's HPC SDK keeps cuBLAS and NCCL beside the toolkit.
foreach sdk : [fs.parent(toolkit), fs.parent(fs.parent(toolkit))]
  folders += [sdk / 'math_libs' / cuda_version / 'include',
              sdk / 'comm_libs' / cuda_version / 'nccl/include']
endforeach

# Each header's package: from conda-forge, and from NVIDIA for apt.
suffix = cuda_version.replace('.', '-')
packages = {
  'cuda.h': ['cuda-cudart-dev', 'cuda-cudart-dev-' + suffix],
  'nvml.h': ['cuda-nvml-dev', 'cuda-nvml-dev-' + suffix],
  'cublasLt.h': ['libcublas-dev=' + cuda_version.split('.')[0], 'libcublas-dev-' + suffix],
  'nccl.h': ['nccl', 'libnccl-dev'],
}
flags = []
foreach header, package : packages
  home = ''
  foreach folder : folders
    if home == '' and fs.is_file(folder / header)
      home = folder
    endif
  endforeach

  if home == '' and not cc.has_header(header)
    # Trimmed toolkits are common. As with a wrap, --wrap-mode=nodownload forbids the download.
    if header != 'cuda.h' and get_option('wrap_mode') != 'nodownload'
      message('Fetching @0@ from conda-forge, for @1@'.format(package[0], header))
      fetch = run_command(meson.project_source_root() / 'scripts/fetch-header',
                          meson.current_build_dir() / fs.stem(header), header, package[0], check: false)
      home = fetch.stdout().strip()
      if home == ''
        warning(fetch.stderr().strip())
      endif
    endif
    if home == ''
      error(('@0@ is missing. Install @1@ (conda-forge) or @2@ (NVIDIA), or name its folder ' +
             'with -Dvendor_include=DIR.').format(header, package[0], package[1]))
    endif
  elif home != '' and header in ['cublasLt.h', 'nccl.h']
    library_folders += [fs.parent(home) / 'lib64', fs.parent(home) / 'lib']
  endif

  if home not in ['', '/usr/include'] and '-isystem' + home not in flags
    flags += '-isystem' + home
  endif
endforeach
cuda_headers = declare_dependency(compile_args: flags)
