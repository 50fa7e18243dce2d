/* Finds the most probable parameters: Levenberg-Marquardt on their logarithms, with a normal prior
 * on each. Errors count linearly once they exceed a row's noise, so an odd row cannot pull far. */
#include <math.h>
#include <string.h>

#include "analysis/workloads/observations.h"
#include "base/memory.h"

/* The standard deviation of a repeated measurement's logarithm. A call's own cost varies most. */
#define LONG_CALL_NOISE 0.04
#define SHORT_CALL_NOISE 0.15
#define SHORT_CALL_US 200
#define POWER_NOISE 0.15

/* One machine can differ from the published ones by more than those differ from each other. */
#define LEAST_REFIT_DOUBT 0.5

#define STEP 0.001 /* of the differences that stand for derivatives */
#define MOST_ROUNDS 60
#define LEAST_GAIN 0.02
#define MOST_DAMPING 1e8
#define LONGEST_MOVE 0.7

enum {
    LATENCY,
    POWER,
    MEASURES
};

typedef struct unknown {
    ak_cost_id id;
    int member;
    double centre; /* the logarithm of the prior */
    double doubt;
} unknown;

typedef struct fitter {
    const ak_observations *observations;
    size_t held_out;
    bool forgives_slow_rows;
    unknown unknowns[AK_COST_COUNT * AK_MOST_MEMBERS];
    size_t count;
    size_t places[AK_COST_COUNT][AK_MOST_MEMBERS]; /* among the unknowns, plus one */
    double *curvature;                             /* count by count, as the next */
    double *factor;
    double *slope;
    double *move;
} fitter;

#define EACH_FITTED(item, self)                                                                    \
    for (const ak_observation *item = (self)->observations->items;                                 \
         item < (self)->observations->items + (self)->observations->count; item++)                 \
        if (item->fold != (self)->held_out)

static void list_unknowns(fitter *self, bool moves_all, const anekit_cost_model *costs) {
    EACH_FITTED (item, self) {
        for (ak_cost_id id = 0; id < AK_COST_COUNT; id++) {
            const ak_cost_parameter *spec = ak_cost_parameter_get(id);
            bool is_of_chip = spec->scope == AK_SCOPE_GENERATION || spec->scope == AK_SCOPE_VARIANT;
            int member = ak_cost_member_of(id, item->outline.platform);
            if (spec->doubt == 0 || self->places[id][member] != 0 || !(moves_all || is_of_chip)) {
                continue;
            }
            double doubt = moves_all ? spec->doubt : fmax(spec->doubt, LEAST_REFIT_DOUBT);
            self->unknowns[self->count++] =
                (unknown){id, member, log(costs->values[id][member]), doubt};
            self->places[id][member] = self->count;
        }
    }
}

/* In units of the row's noise; 0 for what was not measured. */
static void find_errors(const ak_observation *item, const ak_rates *rates,
                        double errors[MEASURES]) {
    const anekit_workload *row = item->row;
    ak_call_time time = ak_time_outline(&item->outline, rates);
    errors[LATENCY] = 0;
    errors[POWER] = 0;
    if (row->latency_us > 0 && ak_call_us(&time) > 0) {
        double noise =
            hypot(LONG_CALL_NOISE, SHORT_CALL_NOISE * fmin(SHORT_CALL_US / row->latency_us, 1));
        errors[LATENCY] = (log(ak_call_us(&time)) - log(row->latency_us)) / noise;
    }
    if (row->watts > 0 && ak_watts_of(&time) > 0) {
        errors[POWER] = (log(ak_watts_of(&time)) - log(row->watts)) / POWER_NOISE;
    }
}

static double distance_from_prior(const unknown *item, const anekit_cost_model *costs) {
    return (log(costs->values[item->id][item->member]) - item->centre) / item->doubt;
}

/* A row may read several times too slow, if the clock had not yet risen, but hardly too fast. */
static bool is_forgiven(const fitter *self, int measure, double error) {
    return self->forgives_slow_rows && measure == LATENCY && error < 0;
}

static double penalty(const fitter *self, int measure, double error) {
    return is_forgiven(self, measure, error) ? log1p(error * error) / 2 : hypot(1, error) - 1;
}

/* The penalty's derivative, over the error. */
static double weight_of(const fitter *self, int measure, double error) {
    return is_forgiven(self, measure, error) ? 1 / (1 + error * error) : 1 / hypot(1, error);
}

static double loss_of(const fitter *self, const anekit_cost_model *costs) {
    double loss = 0;
    EACH_FITTED (item, self) {
        ak_rates rates = ak_rates_for(costs, item->outline.platform);
        double errors[MEASURES];
        find_errors(item, &rates, errors);
        loss += penalty(self, LATENCY, errors[LATENCY]) + penalty(self, POWER, errors[POWER]);
    }
    for (size_t i = 0; i < self->count; i++) {
        loss += pow(distance_from_prior(&self->unknowns[i], costs), 2) / 2;
    }
    return loss;
}

static void add_observation(fitter *self, const ak_observation *item,
                            const anekit_cost_model *costs) {
    ak_rates rates = ak_rates_for(costs, item->outline.platform);
    double errors[MEASURES];
    find_errors(item, &rates, errors);
    size_t places[AK_COST_COUNT];
    double derivatives[AK_COST_COUNT][MEASURES];
    size_t count = 0;
    for (ak_cost_id id = 0; id < AK_COST_COUNT; id++) {
        size_t place = self->places[id][ak_cost_member_of(id, item->outline.platform)];
        if (place == 0) {
            continue;
        }
        double value = rates.of[id];
        double above[MEASURES];

        rates.of[id] = value * exp(STEP);
        find_errors(item, &rates, above);

        rates.of[id] = value;
        for (int measure = 0; measure < MEASURES; measure++) {
            derivatives[count][measure] = (above[measure] - errors[measure]) / STEP;
        }
        places[count++] = place - 1;
    }
    for (int measure = 0; measure < MEASURES; measure++) {
        double weight = weight_of(self, measure, errors[measure]);
        for (size_t i = 0; i < count; i++) {
            double weighted = weight * derivatives[i][measure];
            self->slope[places[i]] += weighted * errors[measure];
            for (size_t j = 0; j < count; j++) {
                self->curvature[places[i] * self->count + places[j]] +=
                    weighted * derivatives[j][measure];
            }
        }
    }
}

static void linearize(fitter *self, const anekit_cost_model *costs) {
    memset(self->curvature, 0, self->count * self->count * sizeof(double));
    for (size_t i = 0; i < self->count; i++) {
        const unknown *item = &self->unknowns[i];
        self->slope[i] = distance_from_prior(item, costs) / item->doubt;
        self->curvature[i * self->count + i] = 1 / (item->doubt * item->doubt);
    }
    EACH_FITTED (item, self) {
        add_observation(self, item, costs);
    }
}

/* Solves (curvature + damping) move = -slope by Cholesky's method. The priors keep it definite. */
static void solve(fitter *self, double damping) {
    size_t count = self->count;
    double *factor = self->factor;
    for (size_t i = 0; i < count; i++) {
        double rest = -self->slope[i];
        for (size_t j = 0; j <= i; j++) {
            double sum = self->curvature[i * count + j] + (i == j ? damping : 0);
            for (size_t k = 0; k < j; k++) {
                sum -= factor[i * count + k] * factor[j * count + k];
            }
            factor[i * count + j] = i == j ? sqrt(sum) : sum / factor[j * count + j];
            rest -= i == j ? 0 : factor[i * count + j] * self->move[j];
        }
        self->move[i] = rest / factor[i * count + i];
    }
    for (size_t i = count; i-- > 0;) {
        for (size_t j = i + 1; j < count; j++) {
            self->move[i] -= factor[j * count + i] * self->move[j];
        }
        self->move[i] /= factor[i * count + i];
    }
}

static anekit_cost_model moved(const fitter *self, const anekit_cost_model *costs) {
    anekit_cost_model result = *costs;
    for (size_t i = 0; i < self->count; i++) {
        double *value = &result.values[self->unknowns[i].id][self->unknowns[i].member];
        *value *= exp(fmin(fmax(self->move[i], -LONGEST_MOVE), LONGEST_MOVE));
        *value = fmin(fmax(*value, AK_LEAST_COST), AK_MOST_COST);
    }
    return result;
}

static void descend(fitter *self, anekit_cost_model *costs) {
    double loss = loss_of(self, costs);
    double damping = 10;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        linearize(self, costs);
        double gain = 0;
        while (gain <= 0 && damping < MOST_DAMPING) {
            solve(self, damping);
            anekit_cost_model trial = moved(self, costs);
            gain = fmax(loss - loss_of(self, &trial), 0);
            *costs = gain > 0 ? trial : *costs;
            damping *= gain > 0 ? 0.25 : 8;
        }
        loss -= gain;
        if (gain < LEAST_GAIN) {
            return;
        }
    }
}

anekit_status ak_fit_costs(const ak_observations *observations, size_t held_out, bool moves_all,
                           anekit_cost_model *costs) {
    fitter *self = ak_alloc(1, sizeof *self);
    if (self == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    self->observations = observations;
    self->held_out = held_out;
    list_unknowns(self, moves_all, costs);
    size_t square = self->count * self->count;
    double *numbers = ak_alloc(2 * (square + self->count) + 1, sizeof(double));
    anekit_status status = numbers != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    if (status == ANEKIT_OK) {
        self->curvature = numbers;
        self->factor = numbers + square;
        self->slope = numbers + 2 * square;
        self->move = self->slope + self->count;
        /* Forgiving from the start would take a machine that is slow throughout for noise. */
        descend(self, costs);
        self->forgives_slow_rows = true;
        descend(self, costs);
    }
    ak_free(numbers);
    ak_free(self);
    return status;
}
