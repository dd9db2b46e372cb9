/* The worker's side of the channel. */
#pragma once

/* The worker's main function: answers orders until its rank hangs up. */
_Noreturn void worker_serve(void);

/* Has `chore` called every `period` seconds between orders. NULL ends that. */
void worker_between_orders(void (*chore)(void), double period);
