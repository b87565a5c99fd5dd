// model/ holds the state and speaks to the server. viewer/ and views/ only show it and change it.

import { followServer } from "./model/connection.js";
import { showLayers } from "./viewer/layers.js";
import { watchPointers } from "./viewer/pointing.js";
import { showAudit } from "./views/audit.js";
import { showClasses } from "./views/classes.js";
import { showDisplay } from "./views/display.js";
import { showEditor } from "./views/editor.js";
import { showFrame } from "./views/frame.js";
import { showGallery } from "./views/gallery.js";
import { showHeatmap } from "./views/heatmap.js";
import { showHistory } from "./views/history.js";
import { showIcons } from "./views/icons.js";
import { showJob } from "./views/job.js";
import { showLegend } from "./views/legend.js";
import { showPrompts } from "./views/prompts.js";
import { showQueue } from "./views/queue.js";
import { showReasons } from "./views/reasons.js";
import { showResults } from "./views/results.js";
import { watchShortcuts } from "./views/shortcuts.js";

showIcons();
showFrame();

showEditor();
showLayers();
showPrompts();
showLegend();
showReasons();
showResults();
showHistory();
showDisplay();
watchPointers();
watchShortcuts();

showJob();
showQueue();
showGallery();
showClasses();
showAudit();
showHeatmap();

followServer();
