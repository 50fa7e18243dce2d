#include "anekit/doctor.h"

#include <string.h>
#include <unistd.h>

#include "anekit/mac.h"
#include "base/arguments.h"
#include "base/memory.h"
#include "engines/ane/ane.h"
#include "engines/ane/host.h"
#include "engines/ane/known_answers.h"
#include "engines/ane/learnt.h"
#include "engines/ane/objc.h"
#include "engines/ane/refusals.h"
#include "engines/ane/self_test.h"
#include "engines/sim/sim.h"

typedef struct examination {
    anekit_diagnosis result; /* first, so that the two addresses are one */
    anekit_method methods[AK_METHOD_COUNT];
    anekit_self_test *tests;
    size_t test_capacity;
    anekit_status status; /* a failed allocation sticks here */
    ak_arena arena;
} examination;

const char *anekit_outcome_name(anekit_outcome outcome) {
    static const char *const names[] = {"exact", "close", "wrong", "failed", "skipped"};
    return (size_t)outcome <= ANEKIT_OUTCOME_SKIPPED ? names[outcome] : "unknown";
}

static const char *keep(examination *self, const char *text) {
    const char *copy = ak_arena_string(&self->arena, text, strlen(text));
    self->status = copy == NULL ? ANEKIT_OUT_OF_MEMORY : self->status;
    return copy;
}

static const char *problem_of(examination *self, anekit_status status) {
    return status == ANEKIT_OK ? NULL : keep(self, anekit_error_message());
}

static void describe_machine(examination *self) {
    ak_host_info host = ak_host_describe();
    ak_ane_device device = ak_ane_describe_device();
    self->result.machine = (anekit_machine){
        .processor = keep(self, host.processor),
        .system = keep(self, host.system),
        .system_version = keep(self, host.version),
        .system_build = keep(self, host.build),
        .processor_count = (int)sysconf(_SC_NPROCESSORS_ONLN),
        .chip = ak_chip_default()->name,
        .ane_architecture = keep(self, device.architecture),
        .ane_count = device.engines,
        .ane_cores = device.cores,
        .is_virtual = device.is_virtual,
    };
}

static void list_methods(examination *self) {
    self->result.methods = self->methods;
    for (int id = 0; id < AK_METHOD_COUNT; id++) {
        ak_method_info info = ak_objc_describe((ak_method_id)id);
        if (!info.was_sought) {
            continue;
        }
        self->methods[self->result.method_count++] = (anekit_method){
            .class_name = info.class_name,
            .selector = info.selector,
            .encoding = info.encoding,
            .is_class_method = info.kind == '+',
            .is_required = info.is_required,
            .is_private = info.library == AK_LIBRARY_NEURAL_ENGINE,
        };
        if (info.is_required && info.encoding == NULL) {
            self->result.is_healthy = false;
        }
    }
}

static void run_test(examination *self, size_t index, const ak_engine *engine,
                     const ak_engine *oracle, anekit_self_test *test) {
    ak_test_result result;
    anekit_status status = ak_self_test_run(index, engine, oracle, &result);
    test->element_count = result.count;
    test->differing_count = result.differing;
    test->error = result.error;
    test->message = status == ANEKIT_OK ? result.warning : problem_of(self, status);
    if (status != ANEKIT_OK) {
        test->outcome = ANEKIT_OUTCOME_FAILED;
    } else if (result.is_wrong) {
        test->outcome = ANEKIT_OUTCOME_WRONG;
    } else {
        test->outcome = result.differing > 0 ? ANEKIT_OUTCOME_CLOSE : ANEKIT_OUTCOME_EXACT;
    }
    if (status != ANEKIT_OK || result.is_wrong) {
        self->result.is_healthy = false;
    }
}

/* If the simplest programs do not even run, the rest would only repeat that, 15 s apart. */
static anekit_status test_engine(examination *self, const ak_engine *engine,
                                 const ak_engine *oracle) {
    bool is_hopeless = false;
    for (size_t index = 0; ak_known_answer_get(index) != NULL; index++) {
        const ak_known_answer *known = ak_known_answer_get(index);
        AK_TRY(ak_arena_reserve(&self->arena, (void *)&self->tests, &self->test_capacity,
                                self->result.test_count + 1, sizeof(anekit_self_test)));
        self->result.tests = self->tests;
        anekit_self_test *test = &self->tests[self->result.test_count++];
        *test = (anekit_self_test){.name = known->name,
                                   .claim = known->claim,
                                   .engine = engine->name,
                                   .oracle = oracle->name,
                                   .is_essential = (known->flags & AK_ESSENTIAL) != 0,
                                   .outcome = ANEKIT_OUTCOME_SKIPPED};
        if (test->is_essential || !is_hopeless) {
            run_test(self, index, engine, oracle, test);
        }
        is_hopeless = is_hopeless || (test->is_essential && test->outcome == ANEKIT_OUTCOME_FAILED);
    }
    return ANEKIT_OK;
}

static anekit_status examine_ane(examination *self, const anekit_doctor_options *options) {
    anekit_diagnosis *result = &self->result;
    if (options != NULL && options->forget) {
        ak_learnt_forget();
    }
    AK_TRY(test_engine(self, &ak_ane_engine, &ak_sim_engine));
    result->auto_problem = problem_of(self, ak_ane_retest());
    if (result->auto_problem == NULL) {
        result->auto_engine = ak_ane_engine.name;
    } else {
        result->is_healthy = false;
    }
    result->cache_path = ak_learnt_path(&self->arena);
    result->refusal_count = ak_ane_refusal_count();
    return ANEKIT_OK;
}

static anekit_status examine(examination *self, const anekit_doctor_options *options) {
    anekit_diagnosis *result = &self->result;
    result->is_healthy = true;
    result->ane_engine = ak_ane_engine.name;
    result->auto_engine = ak_cpu_engine.name;
    result->ane_problem = problem_of(self, ak_ane_probe());
    AK_TRY(self->status);
    describe_machine(self);
    list_methods(self);

    anekit_power_meter *meter = NULL;
    result->power_problem = problem_of(self, anekit_power_meter_create(&meter));
    anekit_power_meter_free(meter);

    AK_TRY(test_engine(self, &ak_sim_engine, &ak_cpu_engine));
    if (result->ane_problem == NULL) {
        AK_TRY(examine_ane(self, options));
    }
    return self->status == ANEKIT_OK ? ANEKIT_OK : ak_out_of_memory();
}

anekit_status anekit_diagnose(const anekit_doctor_options *options,
                              anekit_diagnosis **out_diagnosis) {
    AK_REQUIRE(out_diagnosis);
    *out_diagnosis = NULL;
    examination *self = ak_alloc(1, sizeof *self);
    if (self == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = examine(self, options);
    if (status != ANEKIT_OK) {
        anekit_diagnosis_free(&self->result);
        return status;
    }
    *out_diagnosis = &self->result;
    return ANEKIT_OK;
}

void anekit_diagnosis_free(anekit_diagnosis *diagnosis) {
    examination *self = (examination *)diagnosis;
    if (self != NULL) {
        ak_arena_free(&self->arena);
    }
    ak_free(self);
}
