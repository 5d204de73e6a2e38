import { timestampMs } from "@bufbuild/protobuf/wkt";
import type { Traffic } from "@gen/report_pb";
import type { ReactNode } from "react";
import { Bar, CartesianGrid, ComposedChart, Line, Tooltip, XAxis, YAxis } from "recharts";
import { CLOCK, DAY, date, NONE } from "../../lib/format";
import { Card } from "../../ui/layout";

export interface Series {
  label: string;
  /** The name of a colour in the stylesheet. */
  colour: string;
  /** Null leaves a gap: a step without calls has no latency. */
  value(point: Traffic): number | null;
}

interface ChartProps {
  title: string;
  points: Traffic[];
  stepMs: number;
  series: Series[];
  kind: "bars" | "lines";
  format(value: number): string;
  tick?(value: number): string;
  /** The marks on the scale, from bottom to top. By default they are round numbers from zero. */
  ticks?: number[];
  logarithmic?: boolean;
  /** Said in place of a chart that would be all zeros. */
  whenBlank?: string;
  whole?: boolean;
  tall?: boolean;
}

const DAY_MS = 86_400_000;
const LABELS = { fill: "var(--muted)", fontSize: 11 };

const startOf = ({ start }: Traffic): number => (start ? timestampMs(start) : 0);

export function Chart(props: ChartProps): ReactNode {
  const {
    title,
    points,
    stepMs,
    series,
    kind,
    format,
    tick = format,
    ticks,
    logarithmic,
    whenBlank,
    whole,
    tall,
  } = props;
  // Daily steps are UTC days.
  const day = stepMs === DAY_MS ? { ...DAY, timeZone: "UTC" } : DAY;
  const long = points.length * stepMs > 2 * DAY_MS;
  if (whenBlank && points.every((point) => series.every(({ value }) => !value(point)))) {
    return (
      <Card title={title}>
        <p className="chart blank hint">{whenBlank}</p>
      </Card>
    );
  }
  const legend = series.length > 1 && (
    <ul className="legend">
      {series.map(({ label, colour }) => (
        <li key={label}>
          <span style={{ background: `var(--${colour})` }} />
          {label}
        </li>
      ))}
    </ul>
  );
  return (
    <Card title={title} actions={legend}>
      <ComposedChart
        responsive
        className={tall ? "chart tall" : "chart"}
        aria-label={title}
        data={points}
        margin={{ top: 8, right: 16, bottom: 0, left: 0 }}
        barCategoryGap="14%"
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis
          dataKey={startOf}
          scale="band"
          tickFormatter={(at) => date(at, long ? day : CLOCK)}
          minTickGap={48}
          tick={LABELS}
          tickLine={false}
          stroke="var(--line-strong)"
        />
        <YAxis
          width={62}
          tickFormatter={tick}
          tick={LABELS}
          tickCount={4}
          niceTicks="snap125"
          ticks={ticks}
          scale={logarithmic ? "log" : "auto"}
          domain={[ticks?.[0] ?? 0, ticks?.at(-1) ?? "auto"]}
          allowDecimals={!whole}
          tickLine={false}
          axisLine={false}
        />
        <Tooltip
          isAnimationActive={false}
          cursor={{ stroke: "var(--line-strong)" }}
          content={({ label }) => {
            const point = points.find((one) => startOf(one) === label);
            if (!point) return null;
            return (
              <div className="tooltip" role="status">
                <strong>{date(startOf(point), stepMs === DAY_MS ? day : { ...DAY, ...CLOCK })}</strong>
                {series.map(({ label, value }) => (
                  <p key={label}>
                    {label} <b>{value(point) === null ? NONE : format(value(point) as number)}</b>
                  </p>
                ))}
              </div>
            );
          }}
        />
        {series.map(({ label, colour, value }) => {
          const [paint, shared] = [`var(--${colour})`, { name: label, dataKey: value, isAnimationActive: false }];
          if (kind === "bars") return <Bar key={label} {...shared} stackId="all" fill={paint} maxBarSize={32} />;
          // A line needs two neighbours, so a step on its own is drawn as a dot.
          const alone = (index: number): boolean =>
            [-1, 1].every((side) => !points[index + side] || value(points[index + side] as Traffic) === null);
          return (
            <Line
              key={label}
              {...shared}
              stroke={paint}
              strokeWidth={1.75}
              activeDot={{ r: 3.5, strokeWidth: 0 }}
              dot={({ cx, cy, index }) =>
                Number.isFinite(cy) && alone(index) ? <circle key={index} cx={cx} cy={cy} r={2.5} fill={paint} /> : null
              }
            />
          );
        })}
      </ComposedChart>
    </Card>
  );
}
