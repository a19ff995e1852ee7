import type { Metric, Registry } from "prom-client";

export interface HistogramSettings {
  name: string;
  help: string;
  buckets: number[];
}

/** A histogram without labels, for what every request observes. prom-client's hashes the labels and spells the bound each time. */
export function histogram(registry: Registry, { name, help, buckets }: HistogramSettings): (value: number) => void {
  const counts = new Float64Array(buckets.length + 1);
  const sum = new Float64Array(1);
  function get(): object {
    let count = 0;
    const values = [...buckets, "+Inf"].map((le, index) => {
      count += counts[index] ?? 0;
      return { metricName: `${name}_bucket`, labels: { le }, value: count };
    });
    const totals = Object.entries({ sum: sum[0], count }).map(([part, value]) => ({
      metricName: `${name}_${part}`,
      labels: {},
      value,
    }));
    return { name, help, type: "histogram", values: [...values, ...totals] };
  }
  registry.registerMetric({ name, help, type: "histogram", labelNames: [], get } as unknown as Metric);
  return (value) => {
    let index = 0;
    while (index < buckets.length && value > (buckets[index] as number)) index++;
    (counts[index] as number)++;
    (sum[0] as number) += value;
  };
}
