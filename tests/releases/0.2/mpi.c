// Uses heddle/mpi.h, which is compiled with the program and so is promised only as source.
#include <heddle/mpi.h>

heddle_status join_world(const heddle_machine *own, heddle_machine **out, heddle_error **err) {
  heddle_transport transport = heddle_mpi_transport(MPI_COMM_WORLD);
  return heddle_machine_join(own, &transport, NULL, HEDDLE_MESSAGING_AUTO, out, err);
}
