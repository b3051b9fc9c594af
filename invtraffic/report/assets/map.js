// Paints the map that link_map.py describes, and lets the reader move about in it.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("map-data").textContent);
  const [canvas, marks, tip] = ["links", "marks", "tip"].map(byId);
  const frame = canvas.parentElement;
  const { ends, ids } = data;
  const MARGIN = 24, REACH = 10, DEEPEST = 2000, MANY_LINKS = 4000;

  // A point (x, y) of the map is at (view.x + x * view.scale, view.y - y * view.scale) on screen.
  let view, home, painted, width, height, batches, timer;
  let layer = data.layers[0], period = 0, pointed = -1;

  function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  }

  // Lines are thinner on a small screen, and a large network's grow as the reader zooms in.
  const growth = () =>
    Math.min(1, 0.3 + width / 900) * (ids.length > MANY_LINKS ? Math.min(2.5, (view.scale / home.scale) ** 0.3) : 1);
  const lineWidth = (link) => data.widths[layer.widths[period][link]] * growth();

  function onScreen(link, thickness, lane = data.lanes[link]) {
    const x0 = view.x + ends[4 * link] * view.scale, y0 = view.y - ends[4 * link + 1] * view.scale;
    const x1 = view.x + ends[4 * link + 2] * view.scale, y1 = view.y - ends[4 * link + 3] * view.scale;
    const aside = thickness / 2 + 0.3 + lane * data.laneGap;
    const share = aside / (Math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2) || 1);
    const dx = (y0 - y1) * share, dy = (x1 - x0) * share;
    return [x0 + dx, y0 + dy, x1 + dx, y1 + dy];
  }

  function cleared(target) {
    const pen = target.getContext("2d");
    pen.setTransform(target.width / width, 0, 0, target.height / height, 0, 0);
    pen.clearRect(0, 0, width, height);
    pen.lineCap = ids.length > MANY_LINKS ? "butt" : "round";
    return pen;
  }

  // Links are stroked one by one: a single path of thousands is far slower to rasterise.
  function stroke(pen, [x0, y0, x1, y1]) {
    if (Math.max(x0, x1) < 0 || Math.min(x0, x1) > width) return;
    if (Math.max(y0, y1) < 0 || Math.min(y0, y1) > height) return;
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
  }

  // On a toy network, a parallel link is joined to its nodes, and every link is named.
  function tie(pen, near, far) {
    for (const end of [0, 2]) stroke(pen, [near[end], near[end + 1], far[end], far[end + 1]]);
  }

  function tag(pen, text, [x0, y0, x1, y1]) {
    const x = x0 + data.tagPlace * (x1 - x0), y = y0 + data.tagPlace * (y1 - y0);
    Object.assign(pen, { font: "13px sans-serif", textAlign: "center", fillStyle: "#fff", strokeStyle: "#5b6875", lineWidth: 1 });
    const across = pen.measureText(text).width + 12;
    pen.fillRect(x - across / 2, y - 10, across, 20);
    pen.strokeRect(x - across / 2, y - 10, across, 20);
    pen.fillStyle = "#1c2733";
    pen.fillText(text, x, y + 4.5);
  }

  function paint() {
    const pen = cleared(canvas);
    for (const links of batches) {
      const thickness = lineWidth(links[0]);
      pen.lineWidth = thickness;
      pen.strokeStyle = layer.palette[layer.colours[period][links[0]]];
      for (const link of links) stroke(pen, onScreen(link, thickness));
      if (data.tags.length) links.forEach((link) => tie(pen, onScreen(link, thickness, 0), onScreen(link, thickness)));
    }
    data.tags.forEach((text, link) => tag(pen, text, onScreen(link, lineWidth(link))));
    painted = view;
    canvas.style.transform = "";
  }

  // A large map moves as a picture, and is painted again once it rests.
  function show(next) {
    view = next;
    canvas.style.touchAction = view.scale > home.scale ? "none" : "pan-y";
    point(-1);
    if (ids.length <= MANY_LINKS) return paint();
    const factor = view.scale / painted.scale;
    const left = view.x - painted.x * factor, top = view.y - painted.y * factor;
    canvas.style.transform = `translate(${left}px, ${top}px) scale(${factor})`;
    clearTimeout(timer);
    timer = setTimeout(paint, 120);
  }

  function zoom(factor, x = width / 2, y = height / 2) {
    const scale = Math.min(view.scale * factor, home.scale * DEEPEST), change = scale / view.scale;
    if (scale <= home.scale * 1.001) return show(home);
    show({ scale, x: x + (view.x - x) * change, y: y + (view.y - y) * change });
  }

  const move = (dx, dy) => show({ ...view, x: view.x + dx, y: view.y + dy });
  const centred = (scale, x, y) => ({ scale, x: width / 2 - x * scale, y: height / 2 + y * scale });

  function resize() {
    if (!frame.clientWidth || (frame.clientWidth === width && frame.clientHeight === height)) return;
    [width, height] = [frame.clientWidth, frame.clientHeight];
    for (const target of [canvas, marks]) {
      target.width = Math.round(width * devicePixelRatio);
      target.height = Math.round(height * devicePixelRatio);
    }
    const [across, up] = data.extent.map((side) => side || 1);
    const scale = Math.min((width - 2 * MARGIN) / across, (height - 2 * MARGIN) / up);
    view = home = centred(scale, across / 2, up / 2);
    point(-1);
    paint();
  }

  function choose() {
    const groups = [];
    ids.forEach((_, link) => {
      (groups[+(layer.widths[period][link] + layer.colours[period][link])] ??= []).push(link);
    });
    batches = groups.filter(Boolean);
    const keys = layer.labels.map((text, place) => {
      const swatch = element("i");
      swatch.style.background = layer.palette[place];
      return element("span", swatch, text);
    });
    keys.push(keys.shift());
    byId("legend").replaceChildren(...(layer.unit ? [element("strong", layer.unit)] : []), ...keys);
    if (!view) return;
    paint();
    point(pointed);
  }

  function nearest(x, y) {
    let best = -1, least = REACH;
    for (const links of batches) {
      const thickness = lineWidth(links[0]);
      for (const link of links) {
        const [x0, y0, x1, y1] = onScreen(link, thickness);
        const dx = x1 - x0, dy = y1 - y0;
        const along = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
        const distance = Math.sqrt((x0 + along * dx - x) ** 2 + (y0 + along * dy - y) ** 2);
        if (distance <= least) [best, least] = [link, distance];
      }
    }
    return best;
  }

  function written(value) {
    if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential(2);
    return value.toLocaleString("en-US", { maximumSignificantDigits: 6 });
  }

  function point(link, at) {
    pointed = link;
    tip.hidden = link < 0;
    const pen = cleared(marks);
    if (link < 0) return;
    const line = onScreen(link, lineWidth(link));
    for (const [colour, extra] of [["#1c2733", 5], [layer.palette[layer.colours[period][link]], 1]]) {
      pen.strokeStyle = colour;
      pen.lineWidth = lineWidth(link) + extra;
      stroke(pen, line);
    }
    const rows = data.values[period]
      .filter(([, values]) => values[link] !== null)
      .map(([name, values]) => element("div", element("span", name), element("span", written(values[link]))));
    tip.replaceChildren(element("strong", `Link ${ids[link]}`), ...rows);
    const [x, y] = at ?? [(line[0] + line[2]) / 2, (line[1] + line[3]) / 2];
    const beside = (place, size, room) => Math.max(0, place + 16 + size < room ? place + 16 : place - 16 - size);
    tip.style.left = `${beside(x, tip.offsetWidth, width)}px`;
    tip.style.top = `${beside(y, tip.offsetHeight, height)}px`;
  }

  function find(id) {
    const link = Math.max(ids.indexOf(id), ids.indexOf(id.trim()));
    if (link < 0) return point(-1);
    const [x0, y0, x1, y1] = ends.slice(4 * link, 4 * link + 4);
    const fitting = Math.min(width, height) / 8 / Math.hypot(x1 - x0, y1 - y0);
    const scale = Math.min(fitting, home.scale * 200);
    show(scale > home.scale ? centred(scale, (x0 + x1) / 2, (y0 + y1) / 2) : home);
    point(link);
  }

  function place(event) {
    const box = frame.getBoundingClientRect();
    return [event.clientX - box.left - frame.clientLeft, event.clientY - box.top - frame.clientTop];
  }

  const held = new Map();
  const onMap = (event) => event.target.tagName !== "BUTTON";
  frame.addEventListener("pointerdown", (event) => {
    if (!onMap(event) || event.button) return;
    frame.setPointerCapture(event.pointerId);
    held.set(event.pointerId, place(event));
    point(nearest(...place(event)), place(event));
  });
  frame.addEventListener("pointermove", (event) => {
    const now = place(event), before = held.get(event.pointerId);
    if (!before) return point(onMap(event) ? nearest(...now) : -1, now);
    if (Math.hypot(now[0] - before[0], now[1] - before[1]) < 3) return;
    held.set(event.pointerId, now);
    const other = [...held.values()].find((finger) => finger !== now);
    if (!other) return move(now[0] - before[0], now[1] - before[1]);
    const gap = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    zoom(gap(now) / gap(before), ...other);
  });
  for (const name of ["pointerup", "pointercancel"]) {
    frame.addEventListener(name, (event) => held.delete(event.pointerId));
  }
  frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point(-1));
  frame.addEventListener("dblclick", (event) => onMap(event) && zoom(2, ...place(event)));
  frame.addEventListener("wheel", (event) => {
    // With the whole network in view, scrolling down is meant for the page.
    if (view === home && event.deltaY >= 0) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.08 : 0.0025)), ...place(event));
  }, { passive: false });
  const keys = {
    "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(0.5),
    ArrowLeft: () => move(60, 0), ArrowRight: () => move(-60, 0),
    ArrowUp: () => move(0, 60), ArrowDown: () => move(0, -60),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  });

  byId("zoom-in").onclick = () => zoom(2);
  byId("zoom-out").onclick = () => zoom(0.5);
  byId("zoom-home").onclick = () => show(home);
  byId("find").oninput = (event) => find(event.target.value);
  byId("period").onchange = (event) => {
    period = event.target.selectedIndex;
    choose();
  };
  const buttons = [...byId("layers").children];
  buttons.forEach((button, number) => {
    button.onclick = () => {
      buttons.forEach((each) => each.setAttribute("aria-pressed", each === button));
      layer = data.layers[number];
      choose();
    };
  });

  // A browser may restore the last choice when the page is loaded again.
  byId("period").selectedIndex = period;
  choose();
  resize();
  new ResizeObserver(resize).observe(frame);
})();
