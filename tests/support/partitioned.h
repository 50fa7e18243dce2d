/* Checks a partition against the graph that it was made from. Any failure fails the test. */
#ifndef TESTS_SUPPORT_PARTITIONED_H
#define TESTS_SUPPORT_PARTITIONED_H

#include "target/partition.h"

/* Specializes, legalizes and partitions. */
ak_partition *partition_of(const ak_graph *graph, const ak_partition_options *options);

/* The same for MIL text without its "program(1.3) { }". */
ak_partition *partition_of_text(const char *function, const ak_partition_options *options);

/* Each ANE segment passes the checker and is rank-4 fp16 with sorted port names, and each tensor is
 * written once, before it is read, through a port that fits it. */
void assert_well_formed(const ak_partition *partition, const ak_chip *chip);

/* Runs both with the reference kernels on seeded inputs in [-1, 1] that fp16 holds exactly. Gives
 * the largest difference, over the greater of 1 and the largest magnitude in that output. */
double partition_error(const ak_graph *graph, const ak_partition *partition, uint64_t seed);

/* How many ops of one kind have one placement. */
size_t count_placed(const ak_partition *partition, ak_placement placement, ak_op_id op);

#endif
