# Gives mpi, and adds to library_folders.
#
# dependency('mpi') asks pkg-config first, so it takes the system's Open MPI over a loaded module,
# and older versions of meson cannot find MPICH. Every MPI's wrapper answers to -show.

compile_flags = []
link_flags = []
# On a Cray, and with CC=mpicc, the compiler needs no flags.
if not cc.has_function('MPI_Comm_split_type', prefix: '#include <mpi.h>')
  mpicc = find_program(get_option('mpicc'), required: false)
  if not mpicc.found()
    error(get_option('mpicc') + ' is missing. Load an MPI module or install one (libopenmpi-dev ' +
          'with apt, openmpi-devel with dnf, openmpi from conda-forge), or run scripts/setup.')
  endif
  foreach word : run_command(mpicc, '-show', check: true).stdout().replace('"', '').split()
    if word.startswith('-I') and word != '-I/usr/include'
      compile_flags += '-isystem' + word.substring(2)
    elif word.startswith('-D')
      compile_flags += word
    elif word.startswith('-L')
      link_flags += word
      library_folders += word.substring(2)
    elif word.startswith('-l')
      link_flags += word
    endif
  endforeach
endif
mpi = declare_dependency(compile_args: compile_flags, link_args: link_flags)

if not cc.has_function('MPI_Comm_split_type', prefix: '#include <mpi.h>', dependencies: mpi)
  error('MPI-3 is needed, and a program does not link with the flags of `' + get_option('mpicc') + ' -show`.')
endif
